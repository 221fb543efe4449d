//go:build unix

package shell

import (
	"strings"
	"testing"

	"github.com/toolgate/toolgate/internal/testenv"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

func needsPowerShell(t *testing.T) {
	if _, unavailable := locate("pwsh"); unavailable != "" {
		testenv.Missing(t, "%s", unavailable)
	}
	t.Parallel()
}

func TestPowerShellRuns(t *testing.T) {
	needsPowerShell(t)
	f := newFixture(t, Options{})
	f.Guard.Sandbox.Enabled = true
	f.WriteFile("sub/file", "")
	run := func(script string) string {
		return f.Run("PowerShell", string(tool.JSON(commandInput{Command: script}))).String()
	}
	f.expect(run(`Set-Location sub; "é$(1+1)"; [pscustomobject]@{Name='table'}`), "é2\n", "table", "is now "+f.Dir+"/sub.")
	f.expect(run(`sh -c 'exit 3'`), "Exit code 3")
}

func TestPowerShellEffects(t *testing.T) {
	needsPowerShell(t)
	f := newFixture(t, Options{})
	for script, want := range map[string]string{
		`gci -Recurse | % { del $_ } > out.txt`:      "run Get-ChildItem -Recurse; run gci -Recurse; run ForEach-Object ??; run % ??; run Remove-Item ??; run del ??; write out.txt",
		`Get-Content '.env'; [IO.File]::Delete('x')`: "run Get-Content .env; read .env; unknown",
		"using module ./x.psm1":                      "unknown",
	} {
		plan, err := f.Prepare(t.Context(), "PowerShell", tool.JSON(commandInput{Command: script}))
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, e := range plan.Effects {
			name := strings.TrimPrefix(e.Path.Real, f.Dir+"/")
			switch e.Kind {
			case effect.Run:
				got = append(got, "run "+strings.ReplaceAll(strings.Join(e.Command.Argv, " "), effect.Gap, "?"))
			case effect.Read:
				got = append(got, "read "+name)
			case effect.Write:
				got = append(got, "write "+name)
			default:
				got = append(got, "unknown")
			}
		}
		f.equal(strings.Join(got, "; "), want)
	}
}
