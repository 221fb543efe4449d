package model

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// Errors that a provider wraps, and that the agent recovers from.
var (
	ErrTooLong = errors.New("the conversation is longer than the model's context")
	ErrBroken  = errors.New("the reply broke off")
	// ErrStaleThinking arises because thinking is signed for the exact text before it, which a resumed session or a newly loaded tool changes.
	ErrStaleThinking = errors.New("earlier thinking no longer fits the conversation")
)

// StatusError explains an API's refusal. key names the variable that holds its key.
func StatusError(info Info, key string, status int, message string) error {
	err := fmt.Errorf("%s answered %d %s: %.1000s", info, status, http.StatusText(status), message)
	switch status {
	case http.StatusUnauthorized:
		return fmt.Errorf("%w (check %s)", err, key)
	case http.StatusRequestEntityTooLarge:
		return fmt.Errorf("%w: %w", ErrTooLong, err)
	case http.StatusBadRequest:
		if cause := causeOf(message); cause != nil {
			return fmt.Errorf("%w: %w", cause, err)
		}
	}
	return err
}

// ReplyError explains an error that a server sent in place of the rest of a reply. It is final if asking again cannot help.
func ReplyError(info Info, message string, final bool) error {
	err := fmt.Errorf("%s failed: %.1000s", info, message)
	if cause := causeOf(message); cause != nil {
		return fmt.Errorf("%w: %w", cause, err)
	}
	if final {
		return err
	}
	return StreamError(err)
}

// causeOf returns the error that the agent can recover from, if a server's message means one. Servers share no codes for these.
func causeOf(message string) error {
	lower := strings.ToLower(message)
	mentions := func(words string) bool { return strings.Contains(lower, words) }
	// Anthropic's, OpenAI's, Gemini's, llama.cpp's and vLLM's words. OpenAI also calls a single field "too long".
	overflows := []string{
		"prompt is too long", "input is too long", "context limit", "context length", "context_length", "context window", "context size",
		"maximum model length", "exceeds the maximum number of tokens",
	}
	staleThinking := []string{"thinking", "encrypted content", "encrypted_content", "thought signature", "bound to a different conversation", "of type 'reasoning'"}
	switch {
	case slices.ContainsFunc(overflows, mentions):
		return ErrTooLong
	case slices.ContainsFunc(staleThinking, mentions):
		return ErrStaleThinking
	}
	return nil
}
