package web

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/JohannesKaufmann/dom"
	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"golang.org/x/net/html"
)

// maxSpanned is the last column in which spans are honoured.
const maxSpanned = 32

// renderTable writes a pipe table. The converter's own plugin gives up on a cell that holds a list, and puts no bound on spans.
// A table that only lays out a page, or that holds code blocks, is left to be rendered cell after cell.
func renderTable(ctx converter.Context, w converter.Writer, table *html.Node) converter.RenderStatus {
	if attribute(table, "role") == "presentation" || dom.FindFirstNode(table, named("table", "pre", "h1", "h2", "h3")) != nil {
		return converter.RenderTryNext
	}
	var rows []string
	var busyUntil [maxSpanned]int // for each column, the row at which a cell from above ends
	width, firstWidth := 0, 0
	for y, row := range outermost(table, named("tr")) {
		var cells []string
		for _, cell := range outermost(row, named("td", "th")) {
			for len(cells) < maxSpanned && busyUntil[len(cells)] > y {
				cells = append(cells, "")
			}
			x := len(cells)
			cells = append(cells, cellText(ctx, cell))
			for i := x; i < min(x+span(cell, "colspan"), maxSpanned); i++ {
				busyUntil[i] = y + span(cell, "rowspan")
				if i > x {
					cells = append(cells, "")
				}
			}
		}
		if slices.ContainsFunc(cells, func(cell string) bool { return cell != "" }) {
			rows = append(rows, strings.Join(cells, " | "))
			width, firstWidth = max(width, len(cells)), cmp.Or(firstWidth, len(cells))
		}
	}
	var out strings.Builder
	if caption := dom.FindFirstNode(table, named("caption")); caption != nil {
		out.WriteString(cellText(ctx, caption) + "\n\n")
	}
	for y, row := range rows {
		out.WriteString("| " + row + " |")
		if y == 0 {
			out.WriteString(strings.Repeat(" |", width-firstWidth) + "\n|" + strings.Repeat("---|", width))
		}
		out.WriteByte('\n')
	}
	_, _ = w.WriteString("\n\n" + out.String() + "\n")
	return converter.RenderSuccess
}

func span(cell *html.Node, name string) int {
	count, _ := strconv.Atoi(attribute(cell, name))
	return min(max(count, 1), 1<<16)
}

func cellText(ctx converter.Context, cell *html.Node) string {
	var rendered bytes.Buffer
	ctx.RenderChildNodes(ctx, &rendered, cell)
	var lines []string
	for line := range strings.Lines(rendered.String()) {
		line = strings.TrimSpace(line)
		if line != "" {
			lines = append(lines, strings.ReplaceAll(line, "|", `\|`))
		}
	}
	return strings.Join(lines, "<br>")
}
