//go:build unix

package shell

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/toolgate/toolgate/sandbox/confine"
)

// BenchmarkTrue compares a warm call with bare bash, in a repository of 80,000 files with ** rules.
func BenchmarkTrue(b *testing.B) {
	f := newFixture(b, Options{})
	for i := range 80_000 {
		f.WriteFile(fmt.Sprintf("%d/%d/%d.c", i%70, i%5000, i), "")
	}
	for _, name := range []string{".env", "1/1/a.pem", "2/2/b.pem", "3/c.pem", ".git/config", ".git/hooks/sample"} {
		f.WriteFile(name, "x")
	}
	f.Guard.Sandbox.Mask = func(path string, _ bool) confine.Access {
		if extension := filepath.Ext(path); extension == ".env" || extension == ".pem" {
			return confine.Hidden
		}
		return confine.Open
	}
	b.Run("bare", func(b *testing.B) {
		for b.Loop() {
			if err := exec.Command(f.shell.bashShell.argv[0], "-c", "true").Run(); err != nil {
				b.Fatal(err)
			}
		}
	})
	for _, name := range []string{"direct", "sandboxed"} {
		b.Run(name, func(b *testing.B) {
			f.Guard.Sandbox.Enabled = name == "sandboxed"
			f.bash("true")
			for b.Loop() {
				f.equal(f.bash("true"), "(no output)")
			}
		})
	}
}

func BenchmarkHugeOutput(b *testing.B) {
	f := newFixture(b, Options{})
	b.SetBytes(200e6)
	for b.Loop() {
		f.bash("head -c 200000000 /dev/zero")
	}
}
