package relay

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The relay signs a commit or a tag with the key that the person's git would use, and nothing else.

const maxSigned = 16 << 20

// readSignable takes the caller's input, if that is a commit or a tag.
func readSignable(e *exchange) ([]byte, error) {
	e.accept()
	payload, err := io.ReadAll(io.LimitReader(e.input, maxSigned))
	if !bytes.HasPrefix(payload, []byte("tree ")) && !bytes.HasPrefix(payload, []byte("object ")) {
		return nil, errors.New("only commits and tags are signed with the user's key")
	}
	return payload, err
}

// valueOf returns the argument after an option, or "".
func valueOf(args []string, option string) string {
	if i := slices.Index(args, option); i >= 0 && i+1 < len(args) {
		return args[i+1]
	}
	return ""
}

// gpgInside is git's gpg. With a keyring of the command's own, it stays inside.
func gpgInside() (int, error) {
	call := invocation{Role: gpgRole, Keyring: os.Getenv("GNUPGHOME")}
	if name := valueOf(os.Args, "--verify"); name != "" {
		call.File, _ = os.ReadFile(name) // gpg reports an empty one
	}
	return callRelay(call, os.Stdin, os.Stdout)
}

func (p *person) runGPG(ctx context.Context, e *exchange) error {
	if e.Keyring != p.env.Get("GNUPGHOME") {
		return errDeclined
	}
	cmd := p.command(cmp.Or(p.path(ctx, "gpg.openpgp.program"), p.path(ctx, "gpg.program"), "gpg"))
	cmd.Stdout, cmd.Stderr = e.stdout(), e.stderr()
	if slices.Contains(e.Args, "--verify") {
		return p.withFile(e.File, func(name string) error {
			e.accept()
			cmd.Args, cmd.Stdin = append(cmd.Args, "--keyid-format=long", "--status-fd=1", "--no-auto-key-retrieve", "--verify", name, "-"), e.input
			return run(ctx, cmd)
		})
	}
	committer, _, _ := strings.Cut(p.git(ctx, "", "var", "GIT_COMMITTER_IDENT"), ">")
	key := valueOf(e.Args, "-bsau")
	if key != cmp.Or(p.setting(ctx, "user.signingKey"), committer+">") {
		return errDeclined
	}
	payload, err := readSignable(e)
	if err != nil {
		return err
	}
	cmd.Args, cmd.Stdin = append(cmd.Args, "--status-fd=2", "-bsau", key), bytes.NewReader(payload)
	return run(ctx, cmd)
}

// withFile runs work with a file that holds content, in a folder of its own.
func (h host) withFile(content []byte, work func(name string) error) error {
	dir, err := os.MkdirTemp(h.dir, "sign-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	name := filepath.Join(dir, "input")
	if err := os.WriteFile(name, content, 0o600); err != nil {
		return err
	}
	return work(name)
}

// sshSignerInside is git's ssh-keygen, which signs the file named last into one beside it. Verifying needs no key.
func sshSignerInside() (int, error) {
	if valueOf(os.Args, "-Y") != "sign" {
		return 0, errDeclined
	}
	name := os.Args[len(os.Args)-1]
	payload, err := os.ReadFile(name)
	if err != nil {
		return 0, err
	}
	call := invocation{Role: sshSignerRole}
	// Git writes a key that its config spells out to a file. A private one is never sent.
	if key, _ := os.ReadFile(valueOf(os.Args, "-f")); !bytes.Contains(key, []byte("PRIVATE KEY")) {
		call.File = key
	}
	var signature bytes.Buffer
	status, err := callRelay(call, bytes.NewReader(payload), &signature)
	if err != nil || status != 0 {
		return status, err
	}
	return 0, os.WriteFile(name+".sig", signature.Bytes(), 0o600)
}

func (p *person) signWithSSH(ctx context.Context, e *exchange) error {
	key := p.path(ctx, "user.signingKey")
	spelledOut := strings.TrimPrefix(key, "key::")
	isFile := key != "" && key == valueOf(e.Args, "-f")
	if !isFile && (key == "" || spelledOut != string(e.File)) {
		return errDeclined
	}
	payload, err := readSignable(e)
	if err != nil {
		return err
	}
	// Other signers than ssh-keygen take only files.
	return p.withFile(payload, func(name string) error {
		cmd := p.command(cmp.Or(p.path(ctx, "gpg.ssh.program"), "ssh-keygen"), "-Y", "sign", "-n", "git", "-f", key, name)
		if !isFile {
			cmd.Args = append(cmd.Args[:len(cmd.Args)-2], name+".pub", "-U", name)
			if err := os.WriteFile(name+".pub", []byte(spelledOut), 0o600); err != nil {
				return err
			}
		}
		cmd.Stderr = e.stderr()
		if err := run(ctx, cmd); err != nil {
			return err
		}
		signature, err := os.ReadFile(name + ".sig")
		_, _ = e.stdout().Write(signature) // a caller that has gone needs none
		return err
	})
}
