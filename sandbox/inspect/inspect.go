// Package inspect lets lsof, ss and fuser see all of a conversation's processes.
//
// Landlock keeps each command from looking into another through /proc, where it could use that one's mounts. So these
// programs are shims, which have the launcher run the system's own outside any command. Requests go by a FIFO, since
// a command that only reads has no sockets.
package inspect

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/toolgate/toolgate/internal/proc"
	"github.com/toolgate/toolgate/tool"
)

const (
	// dirVariable names the folder that has the shims, and the FIFO requestsName.
	dirVariable  = "TOOLGATE_INSPECT"
	requestsName = ".requests"
	// tempVariable names the temp folder, since a script may set TMPDIR.
	tempVariable = "TOOLGATE_TEMP"
	// maxRequest is the most that reaches a FIFO in one piece.
	maxRequest = 4096
	maxOutput  = 8 << 20
	timeout    = 30 * time.Second
)

type request struct {
	Argv []string
	Dir  string
	// Reply is the name of a FIFO in the conversation's temp folder.
	Reply string
}

type reply struct {
	Stdout, Stderr []byte
	Code           int
}

// Run runs a program where it sees every process, and can change no file.
type Run func(ctx context.Context, argv []string, dir string, stdout, stderr io.Writer) (code int, err error)

// Server answers one conversation's shims.
type Server struct {
	dir, temp string
	requests  *os.File
	run       Run
}

// Serve makes the shims in dir, which commands can only read. temp is their temp folder.
func Serve(dir, temp string, run Run) (*Server, error) {
	s := &Server{dir: dir, temp: temp, run: run}
	self, err := os.Executable()
	errs := []error{err, os.Mkdir(dir, 0o755), makeFIFO(s.Requests())}
	for name := range harmlessArguments {
		if systemProgram(name) != "" {
			errs = append(errs, os.Symlink(self, filepath.Join(dir, name)))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	s.requests, err = os.OpenFile(s.Requests(), os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	go s.serve()
	return s, nil
}

// Requests is the FIFO that commands must be able to write.
func (s *Server) Requests() string { return filepath.Join(s.dir, requestsName) }

// Lead returns a command's environment with the shims on its PATH, just before the system's programs.
func (s *Server) Lead(env tool.Env) tool.Env {
	dirs := filepath.SplitList(env.Get("PATH"))
	first := slices.IndexFunc(dirs, func(dir string) bool { return slices.Contains(systemFolders, dir) })
	if first < 0 {
		return env
	}
	return env.With(dirVariable+"="+s.dir, tempVariable+"="+s.temp, "PATH="+strings.Join(slices.Insert(dirs, first, s.dir), ":"))
}

// Close takes no more requests.
func (s *Server) Close() { s.requests.Close() }

func (s *Server) serve() {
	lines := bufio.NewReaderSize(s.requests, maxRequest)
	for {
		line, err := lines.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return
		}
		var r request
		if json.Unmarshal(line, &r) == nil && isHarmless(r.Argv) {
			s.answer(r)
		}
	}
}

func (s *Server) answer(r request) {
	to, err := s.openReply(r.Reply)
	if err != nil {
		return
	}
	defer to.Close()
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	stdout, stderr := proc.Buffer{Limit: maxOutput}, proc.Buffer{Limit: maxOutput}
	code, err := s.run(ctx, append([]string{systemProgram(r.Argv[0])}, r.Argv[1:]...), r.Dir, &stdout, &stderr)
	if err != nil {
		code, stderr.Data = 1, []byte("toolgate: "+err.Error()+"\n")
	}
	_ = to.SetWriteDeadline(time.Now().Add(timeout)) // both fail if the shim has gone
	_ = json.NewEncoder(to).Encode(reply{Stdout: stdout.Data, Stderr: stderr.Data, Code: code})
}

// openReply opens nothing but a FIFO in the temp folder.
func (s *Server) openReply(name string) (*os.File, error) {
	file, err := os.OpenFile(filepath.Join(s.temp, filepath.Base(name)), replyFlags, 0)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || info.Mode().Type() != fs.ModeNamedPipe {
		file.Close()
		return nil, fs.ErrInvalid
	}
	return file, nil
}
