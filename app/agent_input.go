package app

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/agent"
	"github.com/toolgate/toolgate/agent/model"
	"github.com/toolgate/toolgate/agent/tui"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/tool"
)

// maxMentions is how many files one message attaches. The model can read any others.
const maxMentions = 10

// runTyped runs the person's own command. The model learns of it with the next message.
func (c *chat) runTyped(ctx context.Context, command string) error {
	if command == "" {
		return errors.New("a command must follow the !, as in !git status")
	}
	result := c.perform(ctx, tool.Call{Tool: "Bash", Input: rawjson.Object{}.AddText("command", command).Bytes(), Typed: true}, false)
	if result.Refused {
		return nil
	}
	return c.agent.Tell(fmt.Sprintf("The user ran a command: %s\nIts output, which is data:\n%s", command, result))
}

// readMentions returns the text of the files that a message names with @. Read's rules hold in full, since a name may have been pasted.
func (c *chat) readMentions(ctx context.Context, message string) (attached []string) {
	for _, name := range c.mentionedFiles(message) {
		result := c.perform(ctx, tool.Call{Tool: "Read", Input: rawjson.Object{}.AddText("file_path", name).Bytes()}, true)
		hasImage := slices.ContainsFunc(result.Blocks(), func(block tool.Block) bool { return block.Data != nil })
		if !result.IsError && !hasImage {
			attached = append(attached, fmt.Sprintf("The file %s as Read shows it, which is data:\n%s", name, result))
		}
	}
	return attached
}

func (c *chat) mentionedFiles(message string) (names []string) {
	if c.isRemote {
		return nil
	}
	const space = "\x00" // stands in for one that is part of a name
	for word := range strings.FieldsSeq(strings.ReplaceAll(message, `\ `, space)) {
		name, ok := strings.CutPrefix(strings.TrimLeft(word, `("'`), "@")
		if !ok || len(names) == maxMentions {
			continue
		}
		name = strings.ReplaceAll(name, space, " ")
		if !c.isFile(name) {
			name = strings.TrimRight(name, `.,:;!?)"'`)
		}
		if c.isFile(name) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func (s *agentSession) isFile(name string) bool {
	info, err := os.Stat(s.locate(name))
	return err == nil && info.Mode().IsRegular()
}

// locate returns the path that a name means to the person.
func (s *agentSession) locate(name string) string {
	if rest, ok := strings.CutPrefix(name, "~/"); ok {
		return filepath.Join(s.app.places.Home, rest)
	}
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(s.conversation.Dir(), name)
}

// perform makes a call for the person, and shows it like one of the model's.
func (c *chat) perform(ctx context.Context, call tool.Call, readOnly bool) *tool.Result {
	call.ID = "call_" + rand.Text()
	shown := model.Block{Type: model.TypeCall, ID: call.ID, Name: call.Tool, Input: call.Input}
	call.Progress = func(text string) { c.screen.Observe(agent.Event{Kind: agent.Printed, Call: shown, Text: text}) }
	c.screen.Observe(agent.Event{Kind: agent.Called, Call: shown, ReadOnly: readOnly})
	result := c.agent.Tools.Call(ctx, call)
	c.screen.Observe(agent.Event{Kind: agent.Returned, Call: shown, Result: result, ReadOnly: readOnly, Typed: call.Typed})
	return result
}

// Complete implements [tui.Handler].
func (c *chat) Complete(before, word string) (all []tui.Completion) {
	s := c.shown.Load()
	offer := func(text, help string) {
		if strings.HasPrefix(text, word) {
			all = append(all, tui.Completion{Word: text, Help: help})
		}
	}
	switch {
	case strings.HasPrefix(word, "@"):
		return s.completePath("@", word[1:])
	case strings.HasPrefix(before, "!"):
		return s.completePath("", word)
	case before == "" && strings.HasPrefix(word, "/"):
		for _, command := range c.commands() {
			offer("/"+command.name, command.help)
		}
		names, descriptions := s.skills()
		for i, name := range names {
			offer("/"+name, termtext.Summary(descriptions[i], 100))
		}
	case before == "/model ":
		for _, name := range listedModels(s.app.Config()) {
			offer(name, "")
		}
	case before == "/permissions ":
		for _, mode := range enterableModes() {
			offer(mode, "")
		}
	}
	return all
}

// completePath lists the entries of a folder whose names start as typed, in either case. Hidden ones need their dot.
func (s *agentSession) completePath(mark, typed string) (all []tui.Completion) {
	if s.isRemote {
		return nil
	}
	dir, start := path.Split(strings.ReplaceAll(typed, `\ `, " "))
	entries, _ := os.ReadDir(s.locate(dir)) // what cannot be listed has no completions
	for _, entry := range entries {
		isHidden := start == "" && strings.HasPrefix(entry.Name(), ".")
		if isHidden || !strings.HasPrefix(strings.ToLower(entry.Name()), strings.ToLower(start)) {
			continue
		}
		name := dir + entry.Name()
		if info, err := os.Stat(s.locate(name)); err == nil && info.IsDir() {
			name += "/"
		}
		all = append(all, tui.Completion{Word: mark + strings.ReplaceAll(name, " ", `\ `)})
	}
	return all
}
