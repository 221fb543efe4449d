package proc

import (
	"slices"
	"sync"
)

// TailBytes is how much of the end a Tail keeps, at least.
const TailBytes = 32 << 10

// Tail keeps the end of what a program writes. The zero value is ready, and safe for concurrent use.
type Tail struct {
	mu   sync.Mutex // guards text
	text []byte
}

func (t *Tail) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, data...)
	if len(t.text) > 2*TailBytes {
		t.text = slices.Delete(t.text, 0, len(t.text)-TailBytes)
	}
	return len(data), nil
}

// Clear forgets what was written.
func (t *Tail) Clear() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = nil
}

func (t *Tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.text)
}
