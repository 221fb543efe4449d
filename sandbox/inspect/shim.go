package inspect

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// Main never returns in a process that was started as a shim.
func Main() {
	name := filepath.Base(os.Args[0])
	if harmlessArguments[name] == "" {
		return
	}
	argv := append([]string{name}, os.Args[1:]...)
	answer, err := ask(argv)
	if err == nil {
		os.Stderr.Write(answer.Stderr)
		os.Stdout.Write(answer.Stdout)
		os.Exit(answer.Code)
	}
	err = syscall.Exec(systemProgram(name), argv, os.Environ())
	fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
	os.Exit(127)
}

var errNotCarried = errors.New("the launcher would not run it")

func ask(argv []string) (answer reply, err error) {
	dir := os.Getenv(dirVariable)
	r := request{Argv: argv, Reply: ".inspect-" + rand.Text()}
	r.Dir, _ = os.Getwd() // "" is the root
	line, _ := json.Marshal(r)
	if dir == "" || !isHarmless(argv) || len(line) >= maxRequest {
		return answer, errNotCarried
	}
	path := filepath.Join(os.Getenv(tempVariable), r.Reply)
	if err := makeFIFO(path); err != nil {
		return answer, err
	}
	defer os.Remove(path)
	replies, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return answer, err
	}
	defer replies.Close()
	if err := os.WriteFile(filepath.Join(dir, requestsName), append(line, '\n'), 0); err != nil {
		return answer, err
	}
	_ = replies.SetReadDeadline(time.Now().Add(2 * timeout)) // a FIFO takes one
	err = json.NewDecoder(replies).Decode(&answer)
	return answer, err
}
