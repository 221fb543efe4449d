package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"mvdan.cc/sh/v3/syntax"

	"github.com/toolgate/toolgate/internal/termtext"
)

// printText ends text with a newline. On a terminal it spells out control characters; a pipe gets them as they are.
func printText(out *os.File, text string) {
	if isTerminal(out) {
		text = termtext.Safe(text)
	}
	fmt.Fprintln(out, strings.TrimSuffix(text, "\n"))
}

func printJSON[T any](value T) error {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		return err
	}
	printText(os.Stdout, text.String())
	return nil
}

// table is rows under a heading.
type table [][]string

func newTable(headings ...string) *table { return &table{headings} }

func (t *table) add(cells ...string) {
	const widest = 400
	for i, cell := range cells {
		cells[i] = termtext.Line(cell, widest)
	}
	*t = append(*t, cells)
}

// printTables prints the tables that have rows.
func printTables(tables ...*table) {
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	gap := ""
	for _, t := range tables {
		if len(*t) == 1 {
			continue
		}
		fmt.Fprint(out, gap)
		for _, row := range *t {
			fmt.Fprintln(out, strings.Join(row, "\t"))
		}
		gap = "\n"
	}
	out.Flush()
}

func clipCell(text string) string { return termtext.Line(text, 80) }

func shellQuote(word string) string {
	quoted, err := syntax.Quote(word, syntax.LangBash)
	if err != nil {
		return fmt.Sprintf("%q", word)
	}
	return quoted
}

// tell gives the person a line on stderr.
func tell(line string) { printText(os.Stderr, "toolgate: "+line) }
