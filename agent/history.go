package agent

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/toolgate/toolgate/agent/model"
	"github.com/toolgate/toolgate/tool"
)

const (
	transcriptVersion = 1
	transcriptSuffix  = ".jsonl"
	// maxResumedBytes bounds what follows the last reset. An API takes about half as much in a request.
	maxResumedBytes = 64 << 20
)

// History is a conversation's messages, and the transcript that they are written to as they come.
// The zero value keeps no transcript.
type History struct {
	messages []model.Message
	// counted is the provider's count of the tokens up to the last reply, or 0.
	counted int

	path string
	file *os.File
	lock *flock.Flock
}

// line is an entry of a transcript. Its type is a message's role, or "reset" for the messages that replace all before.
type line struct {
	Version  int             `json:"version"`
	Type     string          `json:"type"`
	Time     time.Time       `json:"timestamp"`
	Message  *model.Message  `json:"message,omitempty"`
	Messages []model.Message `json:"messages,omitempty"`
}

// NewHistory starts the session id, whose transcript appears in dir with its first message.
func NewHistory(dir, id string) *History {
	return &History{path: filepath.Join(dir, id+transcriptSuffix)}
}

// LatestSession returns the id of the session in dir that was written to last.
func LatestSession(dir string) (id string, err error) {
	entries, _ := os.ReadDir(dir) // no folder means no sessions
	var latest time.Time
	for _, entry := range entries {
		name, ok := strings.CutSuffix(entry.Name(), transcriptSuffix)
		if !ok {
			continue
		}
		info, err := entry.Info()
		if err == nil && info.ModTime().After(latest) {
			id, latest = name, info.ModTime()
		}
	}
	if id == "" {
		return "", errors.New("this workspace has no earlier session to continue")
	}
	return id, nil
}

// ResumeHistory reads the session id back from dir, however its process ended.
func ResumeHistory(dir, id string) (*History, error) {
	h := NewHistory(dir, id)
	if _, err := os.Stat(h.path); err != nil || filepath.Base(id) != id {
		return nil, fmt.Errorf("this workspace has no session %.80q; --continue takes the latest", id)
	}
	err := h.open()
	if err == nil {
		err = h.replay()
	}
	if err == nil {
		err = h.answerOpenCalls()
	}
	if err != nil {
		h.Close()
		return nil, err
	}
	return h, nil
}

// Path is the transcript's file, or "".
func (h *History) Path() string { return h.path }

// Messages alternate between the user and the model. The caller must not change them.
func (h *History) Messages() []model.Message { return h.messages }

// Add appends a message, or joins it to the last if that has the same role.
func (h *History) Add(message model.Message) error {
	if len(message.Content) == 0 {
		return nil
	}
	h.join(message)
	return h.write(line{Type: message.Role, Message: &message})
}

func (h *History) addReply(reply *model.Reply) error {
	h.counted = int(reply.Usage.Total())
	return h.Add(reply.Message)
}

// Replace starts over from messages.
func (h *History) Replace(messages []model.Message) error {
	h.reset(messages)
	return h.write(line{Type: "reset", Messages: messages})
}

// Close lets another process resume the session.
func (h *History) Close() {
	if h.file != nil {
		h.file.Close()
		h.lock.Close()
	}
}

func (h *History) reset(messages []model.Message) {
	h.messages, h.counted = nil, 0
	for _, message := range messages {
		h.join(message)
	}
}

func (h *History) join(message model.Message) {
	if last := len(h.messages) - 1; last >= 0 && h.messages[last].Role == message.Role {
		h.messages[last].Content = append(h.messages[last].Content, message.Content...)
	} else if len(message.Content) > 0 {
		message.Content = slices.Clip(message.Content) // it is still the caller's
		h.messages = append(h.messages, message)
	}
}

func (h *History) write(entry line) error {
	if h.path == "" {
		return nil
	}
	if err := h.open(); err != nil {
		return err
	}
	entry.Version, entry.Time = transcriptVersion, time.Now().UTC()
	if err := json.NewEncoder(h.file).Encode(entry); err != nil {
		return fmt.Errorf("writing the transcript: %w", err)
	}
	return nil
}

func (h *History) open() error {
	if h.file != nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(h.path), 0o700); err != nil {
		return fmt.Errorf("keeping a transcript (--state-dir chooses where): %w", err)
	}
	h.lock = flock.New(strings.TrimSuffix(h.path, transcriptSuffix) + ".lock")
	locked, err := h.lock.TryLock()
	if err == nil && !locked {
		return errors.New("another toolgate agent has this session open; end that one first")
	}
	if err == nil {
		h.file, err = os.OpenFile(h.path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	}
	if err != nil {
		h.lock.Close()
		return fmt.Errorf("opening the transcript: %w", err)
	}
	return nil
}

func (h *History) replay() error {
	// The limit is renewed at each reset.
	rest := &io.LimitedReader{R: h.file, N: maxResumedBytes}
	reader := bufio.NewReader(rest)
	var whole int64 // the bytes in complete lines
	for number := 1; ; number++ {
		text, err := reader.ReadBytes('\n')
		switch {
		case err != nil && rest.N == 0:
			return fmt.Errorf("%s holds more than %d MB since it was last compacted, and cannot be resumed; start a new session", h.path, maxResumedBytes>>20)
		case errors.Is(err, io.EOF) && len(text) > 0:
			return os.Truncate(h.path, whole) // a kill left half a line
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		whole += int64(len(text))
		var entry line
		err = json.Unmarshal(text, &entry)
		switch {
		case entry.Version > transcriptVersion:
			return fmt.Errorf("%s has format %d and this toolgate reads %d; upgrade toolgate", h.path, entry.Version, transcriptVersion)
		case err != nil:
			return fmt.Errorf("%s:%d is damaged (%w); remove that line and those after it to resume", h.path, number, err)
		case entry.Message != nil:
			h.join(*entry.Message)
		case entry.Type == "reset":
			h.reset(entry.Messages)
			rest.N = maxResumedBytes
		}
	}
}

// answerOpenCalls gives a result to each call that was in flight when the process ended. None is made again.
func (h *History) answerOpenCalls() error {
	var open []model.Block
	for _, message := range h.messages[max(0, len(h.messages)-2):] {
		open = append(open, message.Calls()...)
		for _, block := range message.Content {
			open = slices.DeleteFunc(open, func(call model.Block) bool { return call.ID == block.CallID })
		}
	}
	answers := model.Message{Role: model.User}
	for _, call := range open {
		lost := tool.Failure("toolgate ended before this call returned. It may have run in whole, in part or not at all: check before you repeat it.")
		answers.Content = append(answers.Content, model.Block{Type: model.TypeResult, CallID: call.ID, IsError: true, Content: content(lost)})
	}
	return h.Add(answers)
}
