package provider

import (
	"cmp"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/agent/model"
)

// listPrice returns the makers' price for a model, or nil. A near name gets no guess, since a budget rests on it.
func listPrice(full string) *model.Price {
	// A dated snapshot costs what its model does, with one exception.
	date := strings.Index(full, "-202")
	if date > 0 && full != "openai/gpt-4o-2024-05-13" {
		full = full[:date]
	}
	name := strings.TrimPrefix(full, "anthropic/claude-")
	for _, row := range []struct {
		names string
		price model.Price
	}{
		{"fable-5-1", model.Price{Input: 10, Output: 50, CacheRead: 0.25, CacheWrite: 12.5}},
		{"fable-5", model.Price{Input: 10, Output: 50, CacheRead: 1, CacheWrite: 12.5}},
		{"opus-5-5", model.Price{Input: 4, Output: 20, CacheRead: 0.2, CacheWrite: 5}},
		{"opus-5 opus-4-8 opus-4-7 opus-4-6 opus-4-5", model.Price{Input: 5, Output: 25, CacheRead: 0.5, CacheWrite: 6.25}},
		{"sonnet-5-5 sonnet-5", model.Price{Input: 2, Output: 10, CacheRead: 0.2, CacheWrite: 2.5}},
		{"sonnet-4-6 sonnet-4-5", model.Price{Input: 3, Output: 15, CacheRead: 0.3, CacheWrite: 3.75}},
		{"haiku-4-5", model.Price{Input: 1, Output: 5, CacheRead: 0.1, CacheWrite: 1.25}},
		{"openai/gpt-5 openai/gpt-5.1", model.Price{Input: 1.25, Output: 10, CacheRead: 0.125}},
		{"openai/gpt-5-mini", model.Price{Input: 0.25, Output: 2, CacheRead: 0.025}},
		{"openai/gpt-4.1", model.Price{Input: 2, Output: 8, CacheRead: 0.5}},
		{"openai/gpt-4o", model.Price{Input: 2.5, Output: 10, CacheRead: 1.25}},
	} {
		if slices.Contains(strings.Fields(row.names), name) {
			row.price.CacheWrite = cmp.Or(row.price.CacheWrite, row.price.Input)
			return &row.price
		}
	}
	return nil
}
