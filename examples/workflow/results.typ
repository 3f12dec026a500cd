
// Brings numbers and tables from reports/ into a manuscript. What they hold is set as text, never run as markup.

#let numbers = json("reports/numbers.json")

#let look-up(entries, name, kind) = {
  let known = entries.keys().join(", ")
  assert(name in entries, message: "reports/numbers.json has no " + kind + " '" + name + "' here. It has: " + known)
  entries.at(name)
}

// An estimate with its interval, or one field of it: estimate, lower, upper, interval, sd or p_value.
#let result(analysis, fit, name, field: "text") = {
  let fits = look-up(numbers, analysis, "analysis")
  let fields = look-up(look-up(fits, fit, "fit"), name, "number")
  look-up(fields, field, "field")
  if "warning" in fields and field != "text" { " (" + fields.warning + ")" }
}

// Markdown's escapes and code spans, undone.
#let plain(markdown) = markdown.replace(regex("\\\\(.)|`` (.*?) ``|`(.*?)`"), found => found.captures.join())

#let cell(markdown) = {
  if markdown.starts-with("&emsp;") {
    pad(left: 1em, cell(markdown.trim("&emsp;", at: start)))
  } else if markdown.starts-with("**") {
    strong(plain(markdown.slice(2, -2)))
  } else {
    plain(markdown)
  }
}

// A table of reports/tables/, named without its suffix, with its caption and notes.
#let result-table(name) = {
  let (caption, body, ..notes) = read("reports/tables/" + name + ".md").trim().split("\n\n")
  let (headings, sides, ..rows) = body.split("\n").map(row => row.slice(2, -2).split(" | "))
  figure(caption: plain(caption), kind: table, {
    set text(size: 0.85em)
    set par(justify: false)
    table(
      columns: headings.len(),
      align: sides.map(side => if side == "--:" { right } else { left }),
      stroke: none,
      inset: (x: 0.5em, y: 0.3em),
      table.hline(),
      table.header(..headings.map(cell)),
      table.hline(stroke: 0.5pt),
      ..rows.flatten().map(cell),
      table.hline(),
    )
    for note in notes { align(left, plain(note)) }
  })
}
