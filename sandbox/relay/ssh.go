package relay

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os/exec"
	"strings"
)

// parseSSH reads the arguments that git gives ssh. Any other use, such as that of Git LFS, is not the relay's.
func parseSSH(args []string) (to remote, service string, err error) {
	var port string
	for len(args) > 2 {
		switch args[0] {
		case "-p":
			port, args = args[1], args[2:]
		case "-o":
			args = args[2:]
		default:
			args = args[1:]
		}
	}
	if len(args) != 2 {
		return remote{}, "", errDeclined
	}
	service, path, _ := strings.Cut(args[1], " ")
	if service != uploadPack && service != receivePack && service != "git-upload-archive" {
		return remote{}, "", errDeclined
	}
	to, err = sshRemote(args[0], port, strings.Trim(path, "'"))
	return to, service, err
}

// ssh prepares the person's own ssh, with none of the caller's options.
func (p *person) ssh(ctx context.Context, to remote, service, protocol string) *exec.Cmd {
	program := cmp.Or(p.env.Get("GIT_SSH_COMMAND"), p.setting(ctx, "core.sshCommand"), quote(cmp.Or(p.env.Get("GIT_SSH"), "ssh")))
	args := []string{"-c", program + ` "$@"`, "ssh", "-o", "SendEnv=GIT_PROTOCOL"}
	if to.port != "" {
		args = append(args, "-p", to.port)
	}
	cmd := p.command("sh", append(args, strings.TrimPrefix(to.user+"@"+to.host, "@"), service+" "+quote(to.path))...)
	if protocol == "version=2" {
		cmd.Env = p.env.With("GIT_PROTOCOL=" + protocol)
	}
	return cmd
}

func (s *Session) runSSH(ctx context.Context, e *exchange) error {
	to, service, err := parseSSH(e.Args)
	if err != nil {
		return err
	}
	if err := s.mayRead(to, service); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	cmd := s.person.ssh(ctx, to, service, e.Protocol)
	cmd.Stdout, cmd.Stderr = e.stdout(), e.stderr()
	toServer, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	e.accept()
	refusals := make(chan error, 1)
	go func() {
		defer toServer.Close()
		var start []byte
		if service == receivePack {
			var err error
			start, err = s.judgePush(ctx, s.pushOverSSH(to, e.Dir), e.input)
			if err != nil {
				refusals <- err
				// Given an empty list of updates, the server ends without complaint.
				_, _ = io.WriteString(toServer, endOfList)
				return
			}
		}
		_, _ = io.Copy(toServer, io.MultiReader(bytes.NewReader(start), e.input)) // ssh's status says what went wrong
	}()
	err = run(ctx, cmd)
	select {
	case err = <-refusals:
	default:
	}
	if rejected, ok := errors.AsType[*rejection](err); ok {
		return rejected.overSSH(e)
	}
	return err
}

func (s *Session) pushOverSSH(to remote, dir string) push {
	return push{to: to, dir: dir, usesLogin: true, advertise: func(ctx context.Context, read func(io.Reader)) {
		ctx, cancel := context.WithTimeout(ctx, helperTimeout)
		defer cancel()
		fromServer, output := io.Pipe()
		defer fromServer.Close()
		cmd := s.person.ssh(ctx, to, uploadPack, "")
		cmd.Stdin, cmd.Stdout = strings.NewReader(endOfList), output
		go func() { output.CloseWithError(run(ctx, cmd)) }()
		read(fromServer)
	}}
}
