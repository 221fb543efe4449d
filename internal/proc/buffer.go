package proc

// Buffer keeps the first Limit bytes of a child's output. It takes and drops the rest, so that the child is never blocked on its pipe.
type Buffer struct {
	Limit int
	Data  []byte
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.Data = append(b.Data, p[:min(len(p), b.Limit-len(b.Data))]...)
	return len(p), nil
}
