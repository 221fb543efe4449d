package server

import (
	"context"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/internal/wire"
)

const maxConversationName = 200

func isLegacyVersion(version string) bool {
	return version < wire.Modern && slices.Contains(mcp.SupportedProtocolVersions(), version)
}

// negotiated is the revision with which the SDK answers initialize.
func negotiated(asked string) string {
	if isLegacyVersion(asked) {
		return asked
	}
	return wire.Legacy
}

// checkVersionHeader compares an HTTP request's version header with the version in its body.
func (r *request) checkVersionHeader(version string) error {
	headerIsLegacy := r.header.Get(wire.HeaderVersion) < wire.Modern
	switch {
	case r.header == nil, version == "" && headerIsLegacy:
		return nil
	case version == "":
		return wire.Errorf(jsonrpc.CodeInvalidParams, "_meta lacks %s", mcp.MetaKeyProtocolVersion)
	case !wire.HeaderSays(r.header[wire.HeaderVersion], version):
		return mismatch(wire.HeaderVersion)
	default:
		return nil
	}
}

// checkHeaders makes sure that what a proxy in front may have judged is what the body says.
func (s *Server) checkHeaders(ctx context.Context, r *request) error {
	if len(r.header.Get(conversationHeader)) > maxConversationName {
		return wire.Errorf(jsonrpc.CodeInvalidRequest, "the %s header is longer than %d bytes", conversationHeader, maxConversationName)
	}
	if r.header == nil || !r.modern {
		return nil
	}
	if !wire.HeaderSays(r.header[wire.HeaderMethod], r.Method) {
		return mismatch(wire.HeaderMethod)
	}
	subject, has := wire.Subject(r.Method, r.Params)
	if has && !wire.HeaderSays(r.header[wire.HeaderName], subject) {
		return mismatch(wire.HeaderName)
	}
	if r.Method != "tools/call" {
		return nil
	}
	called := s.Gateway.Lookup(ctx, r.account, subject)
	if called == nil || called.Upstream == nil {
		return nil
	}
	for _, want := range wire.ParamHeaders(called.Upstream.HeaderSchema, r.arguments) {
		if !want.Matches(r.header.Values(want.Name)) {
			return mismatch(want.Name)
		}
	}
	return nil
}

func mismatch(header string) error {
	return wire.Errorf(mcp.CodeHeaderMismatch, "the %s header is missing or does not match the body", header)
}
