package upstream

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/tool"
)

// An MCP App is a page that a server offers as a ui:// resource, and that a client shows beside a tool's
// result. The page calls its server's tools through the client, by the names that the server gave them.

// appOf returns the URI of the app that shows a tool's result, or "".
func appOf(definition []byte) string {
	return cmp.Or(rawjson.Text(definition, "_meta", "ui", "resourceUri"), rawjson.Text(definition, "_meta", "ui/resourceUri"))
}

// isVisibleTo reports whether a tool is for the "model", or for an "app". By default it is for both.
func isVisibleTo(definition []byte, caller string) bool {
	visibility := rawjson.Get(definition, "_meta", "ui", "visibility")
	if len(visibility) == 0 || visibility[0] != '[' {
		return true
	}
	for listed := range rawjson.Elements(visibility) {
		if rawjson.Text(listed) == caller {
			return true
		}
	}
	return false
}

// addAppNames lets the tools of servers with apps be called by their own names. A name must mean
// one tool: it is given to none if two have it, or if it could be a built-in's or another server's.
func (x *index) addAppNames(reserved []string) {
	hasApp := map[string]bool{}
	for _, t := range x.tools {
		hasApp[t.Upstream.Server] = hasApp[t.Upstream.Server] || t.Upstream.HasApp
	}
	claims := map[string][]*tool.Tool{}
	for _, t := range x.tools {
		if up := t.Upstream; hasApp[up.Server] && t.Unavailable == "" && isVisibleTo(up.Definition, "app") {
			claims[up.Name] = append(claims[up.Name], t)
		}
	}
	for name, claimants := range claims {
		holder := x.byName[name]
		isBuiltin := slices.ContainsFunc(reserved, func(builtin string) bool { return tool.NameKey(builtin) == tool.NameKey(name) })
		isFree := holder == nil && len(claimants) == 1 && !isBuiltin && !strings.Contains(name, "__")
		if isFree {
			holder = claimants[0]
			x.byName[name] = holder
		}
		if slices.Contains(claimants, holder) {
			holder.Upstream.AppName = name
		}
	}
}

// hasApp reports whether one of the listed tools names a resource as its app. Such a resource need not be listed itself.
func (l *listing) hasApp(uri string) bool {
	if !strings.HasPrefix(uri, "ui://") {
		return false
	}
	for _, definition := range l.entries(toolList) {
		if appOf(definition) == uri {
			return true
		}
	}
	return false
}

// checkCaller keeps toolgate's own model, and a client's that goes through another tool, from a tool that is only for apps.
func (e *entry) checkCaller(call *tool.Call) error {
	if !e.appOnly || call.FromHook || call.Conversation.OneShot || isClientsOwn(call.Client, call.Tool) {
		return nil
	}
	return fmt.Errorf("%s is only for its server's app, and not for a model", e.served)
}

// isClientsOwn reports whether a call by this name is the client's request itself, and not one that another tool makes for it.
func isClientsOwn(client tool.Client, name string) bool {
	return client != nil && rawjson.Text(client.Params(), "name") == name
}
