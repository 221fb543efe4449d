package gateway

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/tool"
)

const (
	// builtinLimit keeps a result under the size at which clients spill it to files of their own.
	builtinLimit = 30_000
	// upstreamTokens is the default of MAX_MCP_OUTPUT_TOKENS, at about bytesPerToken each.
	upstreamTokens = 25_000
	bytesPerToken  = 4
	previewBytes   = 8_000
)

// capped moves a result's text to a file when there is too much of it, leaving its start and the way to the rest.
func (j *job) capped(result *tool.Result) *tool.Result {
	switch {
	case j.tool.PagesItself || j.call.Uncapped:
	case result.Raw != nil:
		j.capUpstream(result)
	default:
		for i, block := range result.Content {
			if len(block.Text) > builtinLimit {
				result.Content[i].Text = j.spill(block.Text)
			}
		}
	}
	return result
}

// capUpstream joins the text blocks into one. The other blocks, and structuredContent, which a schema may bind, stay whole.
func (j *job) capUpstream(result *tool.Result) {
	tokens, _ := strconv.Atoi(j.rules.Config.OwnEnv["MAX_MCP_OUTPUT_TOKENS"])
	limit := cmp.Or(max(tokens, 0), upstreamTokens) * bytesPerToken
	if len(result.Raw) <= limit {
		return
	}
	if j.tool.Upstream != nil {
		asked, _ := strconv.Atoi(string(rawjson.Get(j.tool.Upstream.Definition, "_meta", "anthropic/maxResultSizeChars")))
		limit = max(limit, asked)
	}
	var texts []string
	others := [][]byte{nil}
	for block := range rawjson.Elements(rawjson.Get(result.Raw, "content")) {
		if rawjson.Text(block, "type") == "text" {
			texts = append(texts, rawjson.Text(block, "text"))
		} else {
			others = append(others, block)
		}
	}
	if text := strings.Join(texts, "\n"); len(text) > limit {
		others[0] = rawjson.Object{}.AddText("type", "text").AddText("text", j.spill(text)).Bytes()
		result.Raw = rawjson.Set(result.Raw, "content", rawjson.Array(others))
	}
}

// spill returns text whole if it cannot be saved: too long is better than lost.
func (j *job) spill(text string) string {
	file, err := j.call.Conversation.CreateOutput("result-*.txt")
	if err != nil {
		return text
	}
	defer file.Close()
	if _, err := file.WriteString(text); err != nil {
		return text
	}
	start, _ := termtext.Clip(text, previewBytes)
	if end := strings.LastIndexByte(start, '\n'); end > previewBytes/2 {
		start = start[:end+1]
	}
	return fmt.Sprintf("%s\n[Cut: %d of %d bytes shown. All %d lines are in %s; Read it from offset %d, or Grep it.]",
		start, len(start), len(text), strings.Count(text, "\n")+1, file.Name(), strings.Count(start, "\n")+1)
}

// addNotes appends what hooks added and, to a call that came from outside the gateway, what the conversation has yet to hear.
func (j *job) addNotes(ctx context.Context, result *tool.Result) {
	result.Stop = result.Stop || j.hooked.Stop
	if j.rules == nil || j.call.FromHook {
		return
	}
	session := j.gateway.sessions.Of(j.call.Conversation)
	var held, notices []string
	// Only a tool's result has room for news.
	if j.parent == nil && !result.Verbatim {
		held, notices = session.news(append(j.rules.Catalog.Outages(), j.rules.Notices...))
		held = append(held, j.gateway.bookOf(j.call.Conversation).news(ctx)...)
		held = append(held, j.restoreNews()...)
	}
	for _, note := range append(j.notes, held...) {
		result.Add(note)
	}
	for _, notice := range notices {
		result.AddAside(notice)
	}
	if j.tool != nil && !j.rules.Hooks.Empty() {
		session.transcribeResult(j.call.ID, result)
	}
}

// restoreNews costs a look at the disk, so only a tool that works on the project's files has it.
func (j *job) restoreNews() []string {
	restored := j.gateway.options.Restored
	if restored == nil || j.tool == nil || !j.tool.NeedsWorkspace {
		return nil
	}
	if note := restored(j.call.Conversation.ID); note != "" {
		return []string{note}
	}
	return nil
}
