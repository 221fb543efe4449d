package agent

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/agent/model"
)

func TestAHugeTranscriptIsRefusedAndKept(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "s"+transcriptSuffix)
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Truncate(path, maxResumedBytes+1); err != nil {
		t.Fatal(err)
	}
	if _, err := ResumeHistory(dir, "s"); err == nil || !strings.Contains(err.Error(), "64 MB") {
		t.Errorf("resuming gave %v", err)
	}
	if info, err := os.Stat(path); err != nil || info.Size() != maxResumedBytes+1 {
		t.Error("the transcript was changed")
	}
}

func TestARecordOfManyMessagesFitsItsRoom(t *testing.T) {
	messages := slices.Repeat([]model.Message{model.UserText("middle")}, 10_000)
	messages[0], messages[len(messages)-1] = model.UserText("first"), model.UserText("last")
	if text := renderMessages(messages, 1000); len(text) > 1010 || !strings.Contains(text, "first") || !strings.Contains(text, "last") {
		t.Errorf("the record has %d bytes: %.200s", len(text), text)
	}
}

func TestSchemasAreMadePlain(t *testing.T) {
	const want = `{"type":"object","properties":{},"required":["a"]}`
	if got := string(plainSchema([]byte(`{"required":["a"],"anyOf":[{}],"type":"object"}`))); got != want {
		t.Errorf("got %s", got)
	}
}

func FuzzResume(f *testing.F) {
	f.Add(`{"message":{"role":"assistant","content":[{"type":"tool_use","id":"a"}]}}` + "\n" + `{"type":"reset","messages":[]}` + "\n{")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, transcript string) {
		if err := os.WriteFile(filepath.Join(dir, "s"+transcriptSuffix), []byte(transcript), 0o600); err != nil {
			t.Fatal(err)
		}
		first, err := ResumeHistory(dir, "s")
		if err != nil {
			return
		}
		first.Close()
		second, err := ResumeHistory(dir, "s")
		if err != nil {
			t.Fatalf("it could be resumed only once: %v", err)
		}
		second.Close()
	})
}
