package seccomp

import (
	"bytes"
	"encoding/binary"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/toolgate/toolgate/internal/fspath"
)

const (
	// chunkSize is how much memory is read at a time. No page is smaller, so a chunk is readable whole or not at all.
	chunkSize = 1024
	// maxArguments is more than the kernel takes, in bytes.
	maxArguments = 8 << 20
)

// process is the caller of one stopped call.
type process struct {
	thread      int
	pointerSize int
	chrooted    bool
	// chunk is the memory at chunkAt, or 0, that was read last.
	chunk   [chunkSize]byte
	chunkAt uint64
	// entries are those looked up for the call.
	entries []*fspath.Entry
}

func (p *process) reset(thread, pointerSize int, chrooted bool) {
	p.thread, p.pointerSize, p.chrooted, p.chunkAt = thread, pointerSize, chrooted, 0
}

func (p *process) closeEntries() {
	for _, e := range p.entries {
		e.Close()
	}
	p.entries = p.entries[:0]
}

// memory returns the bytes from address to the end of its chunk. They last until the next call.
func (p *process) memory(address uint64) ([]byte, error) {
	start := address &^ (chunkSize - 1)
	if start == 0 {
		return nil, unix.EFAULT
	}
	if start != p.chunkAt {
		p.chunkAt = 0
		local := unix.Iovec{Base: &p.chunk[0]}
		local.SetLen(chunkSize)
		if _, err := unix.ProcessVMReadv(p.thread, []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(start), Len: chunkSize}}, 0); err != nil {
			return nil, err
		}
		p.chunkAt = start
	}
	return p.chunk[address-start:], nil
}

// text reads a string of at most limit bytes.
func (p *process) text(address uint64, limit int) (string, error) {
	var text string
	for len(text) <= limit {
		memory, err := p.memory(address + uint64(len(text)))
		if err != nil {
			return "", err
		}
		if end := bytes.IndexByte(memory, 0); end >= 0 {
			return text + string(memory[:end]), nil
		}
		text += string(memory)
	}
	return "", unix.ENAMETOOLONG
}

// read fills raw from address.
func (p *process) read(address uint64, raw []byte) error {
	for filled := 0; filled < len(raw); {
		memory, err := p.memory(address + uint64(filled))
		if err != nil {
			return err
		}
		filled += copy(raw[filled:], memory)
	}
	return nil
}

// number reads an integer of size bytes.
func (p *process) number(address uint64, size int) (uint64, error) {
	var raw [8]byte
	err := p.read(address, raw[:size])
	return binary.LittleEndian.Uint64(raw[:]), err
}

// texts reads a list of strings that ends with a null pointer.
func (p *process) texts(address uint64) (texts []string, err error) {
	var pointers []uint64
	for ; address != 0; address += uint64(p.pointerSize) {
		pointer, err := p.number(address, p.pointerSize)
		if err != nil {
			return nil, err
		}
		if pointer == 0 {
			break
		}
		if len(pointers)*p.pointerSize > maxArguments {
			return nil, unix.E2BIG
		}
		pointers = append(pointers, pointer)
	}
	room := maxArguments
	for _, pointer := range pointers {
		text, err := p.text(pointer, room)
		if err != nil {
			return nil, err
		}
		texts = append(texts, text)
		room -= len(text)
	}
	return texts, nil
}

func (p *process) procFile(name string) string { return "/proc/" + strconv.Itoa(p.thread) + "/" + name }

// isOpenForWriting goes by the mode of a descriptor's link in /proc.
func (p *process) isOpenForWriting(fd int32) bool {
	info, err := fspath.Lstat(p.procFile("fd/" + strconv.Itoa(int(fd))))
	return err == nil && info.Mode&0o200 != 0
}

func (p *process) umask() (fs.FileMode, error) {
	mask, err := strconv.ParseUint(statusField(p.thread, "Umask"), 8, 32)
	return fs.FileMode(mask), err
}

// statusField returns a field of a thread's status, or "" if the thread has gone.
func statusField(thread int, name string) string {
	status, _ := os.ReadFile("/proc/" + strconv.Itoa(thread) + "/status")
	// The first line is the thread's own name, in which the kernel escapes newlines.
	_, rest, _ := strings.Cut(string(status), "\n"+name+":\t")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

// Lineage returns the id of a thread's process, and then those of its ancestors.
func Lineage(thread int) (ids []int) {
	for field := "Tgid"; ; field = "PPid" {
		id, err := strconv.Atoi(statusField(thread, field))
		if err != nil || id <= 1 || id == os.Getpid() {
			return ids
		}
		ids, thread = append(ids, id), id
	}
}
