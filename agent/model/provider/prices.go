package provider

import (
	"cmp"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/agent/model"
)

// surcharge multiplies the price of a whole request whose prompt has more than above tokens.
type surcharge struct {
	above         int64
	input, output float64
}

type priceRow struct {
	names string
	// These are US dollars for a million tokens. With no cacheWrite, writing to the cache costs what input does.
	input, output, cacheRead, cacheWrite float64
	long                                 surcharge
}

// priceRows are the makers' standard prices, as of December 2026, for their shortest-lived cache.
func priceRows(provider string) []priceRow {
	flat, past272K := surcharge{}, surcharge{272_000, 2, 1.5}
	if provider == "anthropic" {
		return []priceRow{
			{"fable-5-2", 8, 40, 0.2, 10, flat},
			{"fable-5-1", 10, 50, 0.25, 12.5, flat},
			{"fable-5", 10, 50, 1, 12.5, flat},
			{"opus-5-6 opus-5-5", 4, 20, 0.2, 5, flat},
			{"opus-5 opus-4-8 opus-4-7 opus-4-6 opus-4-5", 5, 25, 0.5, 6.25, flat},
			{"sonnet-5-6 sonnet-5-5 sonnet-5", 2, 10, 0.2, 2.5, flat},
			{"sonnet-4-6 sonnet-4-5", 3, 15, 0.3, 3.75, flat},
			{"haiku-5-5", 0.1, 0.5, 0.01, 0.125, surcharge{100_000, 5, 5}},
			{"haiku-4-5", 1, 5, 0.1, 1.25, flat},
		}
	}
	return []priceRow{
		{"gpt-6.3-astra gpt-6.2-astra", 8, 40, 0.4, 10, past272K},
		{"gpt-6-astra", 10, 50, 1, 12.5, past272K},
		{"gpt-6.2-sol gpt-6.1-sol", 2, 10, 0.1, 2.5, past272K},
		{"gpt-6-sol", 2, 10, 0.2, 2.5, past272K},
		{"gpt-6.1-terra", 1, 5, 0.05, 1.25, past272K},
		{"gpt-6-luna", 0.1, 0.5, 0.01, 0.125, past272K},
		{"gpt-5.6 gpt-5.6-sol", 4, 20, 0.4, 5, past272K},
		{"gpt-5.6-terra", 2, 12, 0.2, 2.5, past272K},
		{"gpt-5.6-luna", 0.2, 1.2, 0.02, 0.25, past272K},
		{"gpt-5.5", 5, 30, 0.5, 0, past272K},
		{"gpt-5.4", 2.5, 15, 0.25, 0, past272K},
		{"gpt-5.4-mini", 0.75, 4.5, 0.075, 0, flat},
		{"gpt-5.4-nano", 0.2, 1.25, 0.02, 0, flat},
		{"gpt-5.3-codex gpt-5.2-codex gpt-5.2", 1.75, 14, 0.175, 0, flat},
		{"gpt-5.1 gpt-5", 1.25, 10, 0.125, 0, flat},
		{"gpt-5-mini", 0.25, 2, 0.025, 0, flat},
		{"gpt-4.1", 2, 8, 0.5, 0, flat},
		{"gpt-4o", 2.5, 10, 1.25, 0, flat},
	}
}

// listPrice returns the makers' price for a model, or nil. A near name gets no guess, since a budget rests on it.
func listPrice(provider, name string) *model.Price {
	// A dated snapshot costs what its model does, with one exception.
	date := strings.Index(name, "-202")
	if date > 0 && name != "gpt-4o-2024-05-13" {
		name = name[:date]
	}
	for _, row := range priceRows(provider) {
		if !slices.Contains(strings.Fields(row.names), strings.TrimPrefix(name, "claude-")) {
			continue
		}
		price := row.times(1, 1)
		if row.long.above > 0 {
			price.Long, price.LongAbove = row.times(row.long.input, row.long.output), row.long.above
		}
		return price
	}
	return nil
}

func (r priceRow) times(input, output float64) *model.Price {
	return &model.Price{Input: r.input * input, Output: r.output * output, CacheRead: r.cacheRead * input, CacheWrite: cmp.Or(r.cacheWrite, r.input) * input}
}
