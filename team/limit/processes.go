package limit

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const countInterval = 250 * time.Millisecond

// Watch counts a sandbox's processes and their memory as the user's, until it has ended.
// Control groups would be exact, but a container or a plain service may not create any.
func (q *Quota) Watch(pid int, kill func(why string), ended <-chan struct{}) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.sandboxes == nil {
		q.sandboxes = map[int]func(string){}
	}
	q.sandboxes[pid] = kill
	if !q.counting {
		q.counting = true
		go q.count()
	}
	go func() {
		<-ended
		q.mu.Lock()
		defer q.mu.Unlock()
		delete(q.sandboxes, pid)
	}()
}

// EndAll kills every sandbox of the user's.
func (q *Quota) EndAll(why string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, kill := range q.sandboxes {
		kill(why)
	}
}

// count runs while there are sandboxes. When the user is over a limit, the one that uses most is killed.
func (q *Quota) count() {
	for range time.Tick(countInterval) {
		q.mu.Lock()
		sandboxes := maps.Clone(q.sandboxes)
		q.counting = len(sandboxes) > 0
		q.mu.Unlock()
		if len(sandboxes) == 0 {
			return
		}
		var processes, memory tally
		for pid := range sandboxes {
			count, bytes := usage(pid)
			processes.add(pid, count)
			memory.add(pid, bytes)
		}
		const killed = "All processes of this sandbox were killed: yours together passed this server's limit of %d %s."
		limits := q.current.Load()
		switch {
		case limits.Processes > 0 && processes.total > limits.Processes:
			sandboxes[processes.pid](fmt.Sprintf(killed, limits.Processes, "processes"))
		case limits.MemoryMB > 0 && memory.total>>20 > limits.MemoryMB:
			sandboxes[memory.pid](fmt.Sprintf(killed, limits.MemoryMB, "MB of memory"))
		}
	}
}

// tally is a sum, and the sandbox that added most to it.
type tally struct{ total, most, pid int }

func (t *tally) add(pid, amount int) {
	t.total += amount
	if amount > t.most {
		t.most, t.pid = amount, pid
	}
}

// usage counts a process and its descendants, and their resident memory that no file on a disk backs.
func usage(root int) (processes, memory int) {
	var mapped int
	held := memoryFiles{}
	for todo := []string{strconv.Itoa(root)}; len(todo) > 0; todo = todo[1:] {
		dir := "/proc/" + todo[0]
		status, err := os.ReadFile(dir + "/status")
		if err != nil {
			continue // it has just ended
		}
		processes++
		for line := range strings.Lines(string(status)) {
			name, amount, _ := strings.Cut(line, ":")
			switch name {
			case "RssAnon":
				memory += bytesOf(amount)
			case "RssShmem":
				mapped += bytesOf(amount)
			}
		}
		held.addFrom(dir)
		lists, _ := filepath.Glob(dir + "/task/*/children")
		for _, list := range lists {
			children, _ := os.ReadFile(list)
			todo = append(todo, strings.Fields(string(children))...)
		}
	}
	return processes, memory + max(mapped, held.total()) // a memory file that is mapped is in both
}

// bytesOf reads an amount such as "12 kB".
func bytesOf(amount string) int {
	kilobytes, _ := strconv.Atoi(strings.Fields(amount)[0])
	return kilobytes << 10
}

// memoryFiles are the sizes of open memfd files, by inode. What is written to one counts towards no process's memory.
type memoryFiles map[uint64]int

func (m memoryFiles) addFrom(process string) {
	descriptors, _ := os.ReadDir(process + "/fd") // it may have ended
	for _, descriptor := range descriptors {
		link := process + "/fd/" + descriptor.Name()
		if target, _ := os.Readlink(link); strings.HasPrefix(target, "/memfd:") {
			inode, bytes := allocated(link)
			m[inode] = bytes
		}
	}
}

func (m memoryFiles) total() (bytes int) {
	for _, size := range m {
		bytes += size
	}
	return bytes
}
