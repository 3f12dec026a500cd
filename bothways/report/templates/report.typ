// The look of the PDF. The view model (view.py) comes as JSON from pdf.py, so no text is ever read as markup.
#let ink = rgb("#1b1e23")
#let faint = rgb("#555b65")
#let room = 170mm  // between the margins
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

#let table-size = 8.5pt

// What a cell shows, as a function of its text. Typst's own functions are much quicker to call than ours.
#let lettering(colour, muted, bold, narrow, long) = {
  let styled = text.with(..if muted { (fill: faint) } else if bold { (weight: "bold") })
  if narrow { string => styled(box(width: 24mm, dot(colour) + words(string))) }
  else if colour != "" { string => styled(dot(colour) + words(string)) }
  else if long { string => styled(words(string)) }
  else { styled }
}

// Typst remembers what a function returned, so what recurs is measured once.
#let extent(look, string) = measure(lettering(..look)(string))

// `slack` comes off the side that a number does not touch, so that kerning cannot make it wrap.
#let cell-at(columns, rows, side, pad, bold, indent, opens, closes, slack) = table.cell.with(
  colspan: columns, rowspan: rows, breakable: rows > 12,
  align: (left: left, right: right, center: center).at(side),
  inset: (
    left: if indent { 11pt } else { 3pt } - if side == "right" { slack } else { 0pt },
    right: 3pt + if pad != "" { extent(("", false, bold, false, false), pad).width / table-size * 1em },
    top: if opens { 4pt } else { 2.2pt },
    bottom: if closes { 4pt } else { 2.2pt },
  ),
)

// As Typst sizes `auto` columns: a cell that spans several widens the last of them that is not `fixed`.
#let column-widths(needs, count, gap: 0pt, fixed: ()) = {
  let widths = range(count).map(index => if index in fixed { 18mm } else { 6pt })
  for (start, end, need) in needs {
    let free = range(start, end)
    if fixed != () {
      free = free.filter(index => index not in fixed)
      if free == () or fixed.all(index => start <= index and index < end) { continue }
    }
    widths.at(free.last()) += calc.max(0pt, need - widths.slice(start, end).sum() - gap * (end - start - 1))
  }
  widths
}

// See pdf_tables.py.
#let sized-table(it) = context {
  let (needs, tallest) = ((), 0pt)
  for (start, end, samples) in it.samples {
    let need = 0pt
    for (index, string, indent) in samples {
      let (width, height) = extent(it.letterings.at(index), string)
      need = calc.max(need, width + if indent { 14.01pt } else { 6.01pt })
      tallest = calc.max(tallest, height)
    }
    needs.push((start, end, need))
  }
  let spare = room - column-widths(needs, it.width).sum()
  let gap = calc.clamp(spare / it.width / 1pt, 0, 14) * 1pt
  let wrapping = if spare < 0pt { it.wrapping } else { () }
  let widths = column-widths(needs, it.width, gap: gap, fixed: wrapping)
  // If the numbers alone crowd out the text, the type shrinks.
  let shrinks = widths.sum() > room
  let kept = 6pt * it.width + 18mm * wrapping.len()  // at any size
  set text(table-size * if shrinks { calc.min(0.9 * (room / widths.sum()), calc.max(0.2, (room - kept) / calc.max(widths.sum() - kept, 1pt))) } else { 1 })
  let columns = widths.enumerate().map(((index, width)) => if index in wrapping { 1fr } else if shrinks { auto } else { width })
  let rows = if spare < 0pt or tallest > table-size { auto } else {
    let line = measure("0").height + 4.4pt
    (auto,) * it.headings + for count in it.heights {
      for row in range(count) { (line + if row == 0 { 1.8pt } else { 0pt } + if row == count - 1 { 1.8pt } else { 0pt },) }
    }
  }
  let cells = for own in it.places { (cell-at(..own, if shrinks { 0pt } else { 1.5pt }),) }
  let shown = for own in it.letterings { (lettering(..own),) }
  let (header, ..groups) = for group in it.groups {
    (for (cell, look, string) in group { (cells.at(cell)(shown.at(look)(string)),) },)
  }
  align(center, table(
    columns: columns, rows: rows, column-gutter: gap, stroke: none,
    table.header(table.hline(stroke: 0.9pt), ..header, table.hline(stroke: 0.5pt)),
    ..groups.intersperse(table.hline(stroke: 0.3pt + luma(85%))).flatten(),
    table.hline(stroke: 0.9pt),
  ))
}

#let numbers(label, line, grid, notes) = {
  caption(label, line)
  set text(table-size, number-type: "lining", number-width: "tabular")
  set par(leading: 0.45em)
  let (sticky, below) = if notes.len() > 0 { (not grid.breakable, 0.7em) } else { (false, 1.5em) }
  block(breakable: grid.breakable, sticky: sticky, above: 0pt, below: below, width: 100%, sized-table(grid))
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
  context {
    let page-of(it) = text(fill: faint)[~#it.location().page()]
    let sections = ()
    for it in query(heading.where(outlined: true)) {
      if it.level == 1 { sections.push((it,)) } else { sections.last().push(it) }
    }
    for (number, (top, ..own)) in sections.enumerate(start: 1) {
      block(breakable: false, spacing: 0.9em, grid(
        columns: (if sections.len() < 1000 { 1.6em } else { 2.4em }, 1fr), row-gutter: 0.55em,
        text(fill: faint, str(number)), link(top.location(), strong(top.body) + page-of(top)),
        ..if own.len() > 0 { ([], own.map(it => link(it.location(), box(it.body + page-of(it)))).join(h(0.9em, weak: true) + " ")) },
      ))
    }
  }
}

#let title(it) = if it.level == 1 { heading(words(it.text)) } else { heading(level: 2, it.text) }

// A page that is set elsewhere has only its number here, and unseen headings for the contents and the bookmarks.
#let stand-in(it) = page({
  show heading: none
  for own in it.headings { place(dy: own.top * 1pt - 20mm, title(own)) }
})

#let shown(it) = {
  if it.kind == "paragraph" { paragraph(it.spans, it.tone) }
  else if it.kind == "heading" { title(it) }
  else if it.kind == "equations" { equations(it.formulas) }
  else if it.kind == "table" { numbers(it.label, it.caption, it.grid, it.notes) }
  else if it.kind == "figure" { panels(it.label, it.caption, it.legend, it.columns, it.panels) }
  else if it.kind == "break" { pagebreak(weak: true) }  // Typst lays out each run of pages on its own, and several at once
  else if it.kind == "contents" { contents() }
  else if it.kind == "page" { stand-in(it) }
  else if it.kind == "opening" {
    block(below: 0.9em, text(19pt, weight: "bold", words(it.title)))
    block(text(11pt, fill: faint, it.subtitle))
    if it.summary.len() > 0 { summary(for own in it.summary { paragraph(own.spans, own.tone) }) }
  }
}

#let given = json(bytes(sys.inputs.report))
#set document(title: given.title, date: none)
#set page(paper: "a4", margin: (x: 20mm, top: 20mm, bottom: 21mm), numbering: if given.numbered { "1" })
// Without ligatures, a term copied from the page is the term as typed.
#set text(font: ("Libertinus Serif", ..fallback), size: 10pt, fill: ink, lang: "en", ligatures: false)
#set par(leading: 0.58em, spacing: 0.9em)
#set heading(numbering: "1.1")
#show heading.where(level: 1): set text(13pt)
#show heading.where(level: 1): set block(above: 1.5em, below: 0.7em)
#show heading.where(level: 2): set text(11.5pt)
#show heading.where(level: 2): set block(above: 1.6em, below: 0.8em)
#counter(heading).update(given.earlier)
#for it in given.items { shown(it) }
