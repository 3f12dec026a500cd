// The look of the PDF. Every function here takes parts of the view model (view.py) as plain data.
#let ink = rgb("#1b1e23")
#let faint = rgb("#555b65")
#let fallback = ("DejaVu Sans", "Noto Sans CJK SC")

// A long word gets break points, so that it cannot run off the page or into the next column.
#let long-word = regex("[!-~\\p{Latin}\\p{Cyrillic}\\p{Greek}]{17,}")
#let pieces = regex("[\\p{L}\\p{N}]{1,15}[^\\p{L}\\p{N}]?|.")
#let words(string) = if not string.contains(long-word) { string } else {
  show long-word: word => word.text.matches(pieces).map(piece => box(piece.text)).join()
  string
}

#let dot(colour) = box(circle(radius: 0.28em, fill: rgb(colour))) + sym.wj + h(0.3em) + sym.wj

#let span(it) = {
  if it.style == "math" { math.equation(eval(it.text, mode: "math").body) }
  else if it.style == "code" { text(font: ("DejaVu Sans Mono", ..fallback), size: 0.8em, words(it.text)) }
  else if it.style == "strong" { strong(words(it.text)) }
  else if it.style == "fit" { dot(it.colour) + strong(words(it.text)) }
  else { words(it.text) }
}
#let spans(line) = line.map(span).join()

#let paragraph(line, tone) = {
  if tone == "plain" { return block(sticky: line.len() > 0 and line.first().style == "fit", par(spans(line))) }
  let (edge, fill) = if tone == "failure" { ("#b3261e", "#fcebe9") } else { ("#b57a00", "#fdf7e7") }
  block(width: 100%, inset: (x: 8pt, y: 6pt), fill: rgb(fill), stroke: (left: 2pt + rgb(edge)), text(0.95em, spans(line)))
}

#let equations(formulas) = align(center, block(above: 0.9em, below: 1.2em, {
  set par(leading: 0.9em)
  formulas.map(formula => box(math.display(eval(formula, mode: "math")))).map(it => $#it$).join(h(2em, weak: true) + " ")
}))

#let caption(label, line, sticky: true) = block(
  sticky: sticky, above: 1.5em, below: 0.7em, text(9pt)[*#label* #spans(line)],
)

#let cell(it, inset: (:), bold: false, crowded: true) = table.cell(
  colspan: it.columns, rowspan: it.rows, breakable: it.rows > 12,
  inset: inset + if it.indent { (left: 11pt) } else { (:) },
  align: (left: left, right: right, center: center).at(it.align),
  text(fill: if it.muted { faint } else { ink }, weight: if (bold or it.strong) and not it.muted { "bold" } else { "regular" }, {
    let body = if it.colour != "" { dot(it.colour) } + words(it.text)
    if it.align == "right" { box(it.text + if it.pad != "" { hide(it.pad) }) }
    else if it.align == "center" and it.colour != "" and it.text.len() > if crowded { 14 } else { 32 } { box(width: 24mm, body) }
    else { body }
  }),
)

#let group(rows, bold: false) = for (index, row) in rows.enumerate() {
  let crowded = row.filter(it => it.colour != "").len() > 3  // with the names of fits, which then wrap sooner
  row.map(it => cell(it, bold: bold, crowded: crowded, inset: (
    x: 3pt,
    top: if index == 0 { 4pt } else { 2.2pt },
    bottom: if index + it.rows == rows.len() { 4pt } else { 2.2pt },
  )))
}

#let numbers(label, line, width, wrapping, header, groups, notes) = {
  let body(columns, gap) = table(
    columns: columns, column-gutter: gap, stroke: none,
    table.header(table.hline(stroke: 0.9pt), ..group(header, bold: true), table.hline(stroke: 0.5pt)),
    ..groups.map(group).intersperse(table.hline(stroke: 0.3pt + luma(85%))).flatten(),
    table.hline(stroke: 0.9pt),
  )
  caption(label, line)
  set text(8.5pt, number-type: "lining", number-width: "tabular")
  set par(leading: 0.45em)
  let breakable = groups.map(array.len).sum() > 20
  let below = if notes.len() > 0 { 0.7em } else { 1.5em }
  block(breakable: breakable, sticky: notes.len() > 0 and not breakable, above: 0pt, below: below, width: 100%, layout(room => {
    let spare = room.width - measure(body(width, 0pt)).width
    let columns = range(width).map(index => if spare < 0pt and index in wrapping { 1fr } else { auto })
    // If the numbers alone crowd out the text, the type shrinks.
    let least = if spare < 0pt { measure(body(columns.map(it => if it == auto { it } else { 18mm }), 0pt)).width } else { 0pt }
    set text(if least > room.width { 8.5pt * 0.9 * (room.width / least) } else { 8.5pt })
    align(center, body(columns, calc.clamp(spare / width / 1pt, 0, 14) * 1pt))
  }))
  if notes.len() > 0 { block(above: 0pt, below: 1.5em, text(8pt, notes.map(spans).join(linebreak()))) }
}

#let panels(label, line, legend, columns, items) = {
  caption(label, line, sticky: items.len() > 0)
  set text(8.5pt)
  if legend.len() > 0 { block(sticky: true, above: 0pt, below: 0.9em, legend.map(span).join(h(1.4em, weak: true) + " ")) }
  // Panels that do not fill a row are centred.
  show grid: align.with(center)
  block(breakable: items.len() > 2 * columns, above: 0pt, below: 1.5em, width: 100%, grid(
    columns: (100% / columns,) * calc.clamp(items.len(), 1, columns), row-gutter: 8pt, align: center + bottom,
    ..items.map(it => block(breakable: false, {
      block(below: 3pt, inset: (x: 4pt), strong(spans(it.title)))
      image(bytes(it.svg), format: "svg", width: 100%, alt: it.description)
    })),
  ))
}

// Typst lays out each run of pages on its own, and several at once.
#let section(title, new-page) = {
  if new-page { pagebreak(weak: true) }
  heading(words(title))
}

#let summary(body) = block(width: 100%, above: 1.3em, inset: (y: 9pt), stroke: (y: 0.5pt + faint), {
  show heading.where(level: 1): set text(11.5pt)
  show heading.where(level: 1): set block(above: 0pt, below: 0.7em)
  heading(numbering: none, outlined: false)[Summary]
  body
})

// The main part needs none, so the contents open the appendix.
#let contents() = {
  pagebreak(weak: true)
  heading(numbering: none, outlined: false)[Contents]
  set text(9pt)
  context for top in query(heading.where(level: 1, outlined: true)) {
    let page-of(it) = text(fill: faint)[~#it.location().page()]
    let number = counter(heading).at(top.location()).first()
    let later = query(heading.where(level: 2).after(top.location()))
    let own = later.filter(it => counter(heading).at(it.location()).first() == number)
    block(breakable: false, spacing: 0.9em, grid(
      columns: (1.6em, 1fr), row-gutter: 0.55em,
      text(fill: faint, str(number)), link(top.location(), strong(top.body) + page-of(top)),
      ..if own.len() > 0 {
        ([], own.map(it => box(link(it.location(), it.body + page-of(it)))).join(h(0.9em, weak: true) + " "))
      },
    ))
  }
}

#let report(title, subtitle, body) = {
  set document(title: title, date: none)
  set page(paper: "a4", margin: (x: 20mm, top: 20mm, bottom: 21mm), numbering: "1")
  // Without ligatures, a term copied from the page is the term as typed.
  set text(font: ("Libertinus Serif", ..fallback), size: 10pt, fill: ink, lang: "en", ligatures: false)
  set par(leading: 0.58em, spacing: 0.9em)
  set heading(numbering: "1.1")
  show heading.where(level: 1): set text(13pt)
  show heading.where(level: 1): set block(above: 1.5em, below: 0.7em)
  show heading.where(level: 2): set text(11.5pt)
  show heading.where(level: 2): set block(above: 1.6em, below: 0.8em)
  block(below: 0.9em, text(19pt, weight: "bold", words(title)))
  block(text(11pt, fill: faint, subtitle))
  body
}
