package wire

import (
	"slices"

	"github.com/toolgate/toolgate/internal/rawjson"
)

// The extensions that are relayed.
const (
	ExtensionApps  = "io.modelcontextprotocol/ui"
	ExtensionTasks = "io.modelcontextprotocol/tasks"
)

// MetaRelatedTask is the key in _meta that ties a legacy message to a task.
const MetaRelatedTask = "io.modelcontextprotocol/related-task"

// TaskStatus is the legacy notification of a task's state. Within toolgate it stands for that of either generation.
const TaskStatus = "notifications/tasks/status"

// HasExtension reports whether capabilities declare an extension.
func HasExtension(capabilities []byte, name string) bool {
	return rawjson.IsObject(rawjson.Get(capabilities, "extensions", name))
}

// WithRelatedTask ties params or a result to a task. With the id "" it unties them.
func WithRelatedTask(object []byte, id string) []byte {
	meta := rawjson.Object{}.AddAll(rawjson.Get(object, "_meta"), MetaRelatedTask)
	if id != "" {
		meta = meta.Add(MetaRelatedTask, rawjson.Object{}.AddText("taskId", id).Bytes())
	}
	if len(meta) == 0 {
		return rawjson.Set(object, "_meta", nil)
	}
	return rawjson.Set(object, "_meta", meta.Bytes())
}

// SupportsURLs reports whether a client with these capabilities takes URL elicitation.
func SupportsURLs(capabilities []byte) bool {
	return rawjson.Get(capabilities, "elicitation", "url") != nil
}

// LogRank orders log levels, the most detailed first. An unknown level, or none, is -1.
func LogRank(level string) int {
	return slices.Index([]string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}, level)
}

// Supports reports whether a client with these capabilities takes the request.
func Supports(capabilities []byte, method string, params []byte) bool {
	switch method {
	case "elicitation/create":
		modes := rawjson.Get(capabilities, "elicitation")
		if rawjson.Text(params, "mode") == "url" {
			return SupportsURLs(capabilities)
		}
		// A client that names no mode takes forms.
		takesOnlyURLs := rawjson.Get(modes, "url") != nil && rawjson.Get(modes, "form") == nil
		return rawjson.IsObject(modes) && !takesOnlyURLs
	case "sampling/createMessage":
		if rawjson.Get(params, "tools") != nil {
			return rawjson.Get(capabilities, "sampling", "tools") != nil
		}
		return rawjson.IsObject(rawjson.Get(capabilities, "sampling"))
	case "roots/list":
		return rawjson.IsObject(rawjson.Get(capabilities, "roots"))
	default:
		return false
	}
}
