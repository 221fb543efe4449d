package config

import (
	"regexp"
	"slices"
	"sync"
)

// ownHookCommand matches `toolgate hook claude-code`, whatever the program is called.
var ownHookCommand = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\shook\s+claude-code(\s|$)`) })

// dropOwnHook takes toolgate itself out of Claude Code's hooks. That entry is for the client's own tools, and must not judge ours again.
func dropOwnHook(t tree) {
	events, _ := t["hooks"].(tree)
	for event, value := range events {
		groups, isList := value.([]any)
		if !isList {
			continue // the checker reports it
		}
		events[event] = slices.DeleteFunc(groups, func(item any) bool {
			group, _ := item.(tree)
			handlers, _ := group["hooks"].([]any)
			if !slices.ContainsFunc(handlers, isOwnHook) {
				return false
			}
			others := slices.DeleteFunc(handlers, isOwnHook)
			group["hooks"] = others
			return len(others) == 0
		})
	}
}

func isOwnHook(item any) bool {
	handler, _ := item.(tree)
	command, _ := handler["command"].(string)
	args, _ := handler["args"].([]any)
	for _, arg := range args {
		word, _ := arg.(string)
		command += " " + word
	}
	return ownHookCommand().MatchString(command)
}
