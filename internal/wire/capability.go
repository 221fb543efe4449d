package wire

import (
	"slices"

	"github.com/toolgate/toolgate/internal/rawjson"
)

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
			return rawjson.Get(modes, "url") != nil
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
