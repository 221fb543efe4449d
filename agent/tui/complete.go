package tui

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// maxOffered is how many completions are listed.
const maxOffered = 8

// Completion is a way to finish the word before the cursor.
type Completion struct {
	// Word replaces that word. More can follow one that ends in a slash.
	Word string
	Help string
}

// completions are those on offer since Tab was pressed.
type completions struct {
	all []Completion
	// start is where their word begins, and chosen is the one that stands there, or -1.
	start, chosen int
}

// complete fills in as much as all completions share. Pressed again, it goes through them.
func (t *Terminal) complete() {
	e, offer := &t.draft, &t.offer
	if offer.all != nil {
		offer.chosen = (offer.chosen + 1) % len(offer.all)
		e.before = e.before[:offer.start] + offer.all[offer.chosen].Word
		return
	}
	start := startOfWord(e.before)
	all := t.handler.Complete(e.before[:start], e.before[start:])
	if len(all) == 0 {
		return
	}
	shared := all[0].Word
	for _, completion := range all {
		for !strings.HasPrefix(completion.Word, shared) || !utf8.ValidString(shared) {
			shared = shared[:len(shared)-1]
		}
	}
	if len(shared) >= len(e.before)-start {
		e.before = e.before[:start] + shared
	}
	if len(all) > 1 {
		*offer = completions{all, start, -1}
	} else if !strings.HasSuffix(shared, "/") {
		e.before += " "
	}
}

// startOfWord finds the last word, in which a space can follow a backslash.
func startOfWord(text string) int {
	return strings.LastIndexAny(strings.ReplaceAll(text, `\ `, "__"), blanks) + 1
}

func (c completions) rows(width int) (rows []line) {
	first := max(0, c.chosen-maxOffered+1)
	shown := c.all[first:min(len(c.all), first+maxOffered)]
	widest := 0
	for _, completion := range shown {
		widest = max(widest, styled(plain, completion.Word).width())
	}
	for i, completion := range shown {
		word := styled(plain, completion.Word)
		if first+i == c.chosen {
			word = styled(bold.and(cyan), completion.Word)
		}
		row := slices.Concat(spaces(len(promptMark)), word, spaces(widest+columnGap-word.width()), styled(dim, completion.Help))
		rows = append(rows, row.split(width)[0])
	}
	if more := len(c.all) - first - len(shown); more > 0 {
		rows = append(rows, styled(dim, fmt.Sprintf("  … %d more", more)))
	}
	return rows
}
