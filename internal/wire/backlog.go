package wire

// The most that waits for a slow client.
const (
	maxBacklog      = 1024
	maxBacklogBytes = 16 << 20
)

// Backlog is notifications that wait for a slow client. The zero value is empty. Its owner guards it.
type Backlog struct {
	messages []Message
	size     int
}

// Add queues a message, or drops it if the backlog is full.
func (b *Backlog) Add(m Message) {
	if len(b.messages) < maxBacklog && b.size < maxBacklogBytes {
		b.messages = append(b.messages, m)
		b.size += len(m.Params)
	}
}

// Take empties the backlog, and returns what was in it, the oldest first.
func (b *Backlog) Take() []Message {
	messages := b.messages
	*b = Backlog{}
	return messages
}
