package tui

import (
	"slices"
	"strings"

	"github.com/yuin/goldmark/v2/ast"
	gfm "github.com/yuin/goldmark/v2/extension/ast"
)

const (
	columnGap       = 2
	narrowestColumn = 6
)

type tableCell struct {
	lines     []line
	alignment gfm.Alignment
}

func (r renderer) table(table *gfm.Table, width int) (lines []line) {
	rows := r.tableRows(table)
	widths := columnWidths(rows, width)
	for i, row := range rows {
		lines = append(lines, tableRow(row, widths)...)
		if i == 0 {
			rule := make([]tableCell, len(widths))
			for column, width := range widths {
				rule[column].lines = []line{styled(dim, strings.Repeat("─", width))}
			}
			lines = append(lines, tableRow(rule, widths)...)
		}
	}
	return lines
}

// tableRows finds the rows below a table, its head or its body.
func (r renderer) tableRows(node ast.Node) (rows [][]tableCell) {
	st := plain
	if _, isHead := node.(*gfm.TableHeader); isHead {
		st = bold
	}
	var row []tableCell
	for child := range node.Children() {
		if cell, ok := child.(*gfm.TableCell); ok {
			row = append(row, tableCell{r.inline(cell, st), cell.Alignment})
		} else {
			rows = append(rows, r.tableRows(child)...)
		}
	}
	if row != nil {
		rows = append(rows, row)
	}
	return rows
}

// columnWidths gives each column the room that it wants, and then narrows the widest until all fit.
func columnWidths(rows [][]tableCell, room int) (widths []int) {
	for _, row := range rows {
		for column, cell := range row {
			if column == len(widths) {
				widths = append(widths, 1)
			}
			for _, l := range cell.lines {
				widths[column] = min(room, max(widths[column], l.width()))
			}
		}
	}
	total := -columnGap
	for _, width := range widths {
		total += width + columnGap
	}
	for ; total > room && slices.Max(widths) > narrowestColumn; total-- {
		widths[slices.Index(widths, slices.Max(widths))]--
	}
	return widths
}

func tableRow(row []tableCell, widths []int) (lines []line) {
	start := 0 // of the column
	for column, cell := range row {
		for i, part := range splitAll(wrapAll(cell.lines, widths[column]), widths[column]) {
			if i == len(lines) {
				lines = append(lines, nil)
			}
			at, spare := start, widths[column]-part.width()
			switch cell.alignment {
			case gfm.AlignRight:
				at += spare
			case gfm.AlignCenter:
				at += spare / 2
			}
			if len(part) > 0 {
				lines[i] = slices.Concat(lines[i], spaces(at-lines[i].width()), part)
			}
		}
		start += widths[column] + columnGap
	}
	return lines
}
