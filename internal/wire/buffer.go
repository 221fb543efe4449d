package wire

import "sync"

// maxPooled keeps one large message from pinning its memory.
const maxPooled = 256 << 10

var buffers = sync.Pool{New: func() any { return new(Buffer) }}

// Buffer is scratch space for a message that is not kept. Payloads are copied
// several times on their way through, and the collector's work on them would be most of a call's cost.
type Buffer struct{ Bytes []byte }

// Borrow returns an empty buffer, to be released once nothing refers to its bytes.
func Borrow() *Buffer {
	return buffers.Get().(*Buffer)
}

// Encode returns a message's line, held in the buffer.
func (b *Buffer) Encode(m *Message) []byte {
	b.Bytes = m.EncodeInto(b.Bytes)
	return b.Bytes
}

// Release gives the buffer back.
func (b *Buffer) Release() {
	if cap(b.Bytes) <= maxPooled {
		b.Bytes = b.Bytes[:0]
		buffers.Put(b)
	}
}
