// Package conform makes what upstream servers send valid for the protocol revision of the client that gets it.
//
// A strict client rejects a whole list for one bad entry, and a result after its tool has run. So what a revision
// lacks is spelled in its terms, a bad optional member is left out, and all else stays byte for byte as it came.
package conform

import (
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
)

// The revisions that brought a type of content.
const (
	withAudio = "2025-03-26"
	withLinks = "2025-06-18"
)

// Result returns a method's result, which must be an object, as a revision allows it.
func Result(method string, result []byte, revision string) ([]byte, error) {
	if mended := results[method](result, revision); mended != nil {
		return mended, nil
	}
	return nil, fmt.Errorf("the server's answer is not a valid result of %s: %.200s", method, result)
}

// Request returns the params of a server's request as a revision allows them.
func Request(method string, params []byte, revision string) ([]byte, error) {
	s := requests[method]
	switch {
	case s == nil:
		return nil, wire.Errorf(jsonrpc.CodeMethodNotFound, "the client does not support %.80s", method)
	case method == "roots/list" && len(params) == 0:
		return nil, nil
	case len(params) > 0:
		if mended := s(params, revision); mended != nil {
			return mended, nil
		}
	}
	return nil, wire.Errorf(jsonrpc.CodeInvalidParams, "the params of %s are not valid in revision %s, which the client speaks", method, revision)
}

// notificationMeta has no subscription, since the server adds the client's own.
var notificationMeta = object(nil, fields{mcp.MetaKeySubscriptionID: never, wire.MetaRelatedTask: never})

var notifications = map[string]shape{
	"notifications/progress":             object(fields{"progress": number}, fields{"_meta": notificationMeta, "total": number, "message": text}),
	"notifications/resources/updated":    object(fields{"uri": text}, fields{"_meta": notificationMeta}),
	"notifications/elicitation/complete": object(fields{"elicitationId": text}, fields{"_meta": notificationMeta}),
	"notifications/message": object(
		fields{"data": anything, "level": either(when(isLogLevel), always(`"info"`))},
		fields{"_meta": notificationMeta, "logger": text},
	),
}

func isLogLevel(value []byte) bool { return wire.LogRank(rawjson.Text(value)) >= 0 }

// Notification returns a notification's params as a revision allows them, or nil if it is not to be sent.
func Notification(method string, params []byte, revision string) []byte {
	s := notifications[method]
	isUnknown := s == nil || method == "notifications/elicitation/complete" && revision != wire.Legacy
	if isUnknown || len(params) == 0 {
		return nil
	}
	return s(params, revision)
}

var (
	errorObject  = object(fields{"code": integer, "message": text}, nil)
	urlsRequired = object(fields{"data": object(fields{"elicitations": listOf(urlElicitation)}, nil)}, nil)
)

// Error returns an error as a revision allows it. takesURLs says whether the client takes URL elicitation.
func Error(err error, revision string, takesURLs bool) error {
	encoded := wire.RawError(wire.ErrorObject(err))
	if errorObject(encoded, revision) == nil {
		return wire.Errorf(jsonrpc.CodeInternalError, "the server gave an error that is not valid: %.1000s", []byte(encoded))
	}
	switch code := encoded.Code(); {
	case code == wire.CodeNoResource && revision >= wire.Modern:
		return wire.RawError(rawjson.Set(encoded, "code", fmt.Append(nil, jsonrpc.CodeInvalidParams)))
	case code != mcp.CodeURLElicitationRequired:
		return err
	}
	if mended := urlsRequired(encoded, revision); mended != nil && takesURLs && revision < wire.Modern {
		return wire.RawError(mended)
	}
	// This client shows no more than the message, so that names the pages.
	spelled := &wire.Error{Code: mcp.CodeURLElicitationRequired, Message: encoded.Error(), Data: rawjson.Get(encoded, "data")}
	if revision >= wire.Modern {
		spelled.Code = jsonrpc.CodeInternalError
	}
	return spelled
}
