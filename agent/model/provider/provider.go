// Package provider opens the model that the settings name.
package provider

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/agent/model"
	"github.com/toolgate/toolgate/agent/model/anthropic"
	"github.com/toolgate/toolgate/agent/model/openai"
	"github.com/toolgate/toolgate/config"
)

// ErrNoModel says what to set.
var ErrNoModel = errors.New(`no model is set: pass --model anthropic/NAME (with ANTHROPIC_API_KEY) or --model openai/NAME ` +
	`(with OPENAI_API_KEY, or OPENAI_BASE_URL for a server of your own), or put it in TOOLGATE_MODEL or the "model" setting`)

// Open returns the configured model, and makes no request.
func Open(cfg *config.Config) (model.Model, error) { return OpenNamed(cfg, cfg.Model) }

// Find returns the first entry of the "models" setting that has alias in its name, or "".
// An alias may come from a model or a repository, since it can pick only what the user has listed.
func Find(cfg *config.Config, alias string) string {
	for _, name := range slices.Sorted(maps.Keys(cfg.Models)) {
		if alias != "" && strings.Contains(name, alias) {
			return name
		}
	}
	return ""
}

// OpenNamed returns the model PROVIDER/NAME, and makes no request.
func OpenNamed(cfg *config.Config, full string) (model.Model, error) {
	if full == "" {
		return nil, ErrNoModel
	}
	provider, name, _ := strings.Cut(full, "/")
	entry := cfg.Models[full]
	info := model.Info{Provider: provider, Name: name, MaxOutputTokens: entry.MaxOutputTokens, Thinking: entry.Thinking, Effort: entry.Effort, Price: listPrice(provider, name)}
	if price := entry.Price; price != nil {
		info.Price = &model.Price{Input: price.Input, Output: price.Output, CacheRead: cmp.Or(price.CacheRead, price.Input), CacheWrite: cmp.Or(price.CacheWrite, price.Input)}
	}
	switch {
	case provider == "anthropic" && name != "":
		info.ContextTokens = cmp.Or(entry.ContextTokens, 200_000)
		return anthropic.New(info, entry.BaseURL, cfg.OwnEnv)
	case provider == "openai" && name != "":
		info.ContextTokens = cmp.Or(entry.ContextTokens, 128_000)
		return openai.New(info, entry.BaseURL, entry.API, cfg.OwnEnv)
	}
	return nil, fmt.Errorf("the model %q must be written anthropic/NAME or openai/NAME", full)
}
