package inspect

import (
	"strings"
	"testing"
)

func TestOnlyHarmlessArgumentsLeaveTheCommandsSandbox(t *testing.T) {
	for line, want := range map[string]bool{
		"lsof -nP -iTCP:3000 -sTCP:LISTEN": true, "lsof -ti :3000": true, "lsof -p 12": true, "ss -ltnp": true,
		"ss -p sport = :80": true, "fuser -k 3000/tcp": true, "fuser -n tcp 3000": true,
		"lsof +D /home": false, "lsof -r 1": false, "ss -D out": false, "ss -pF in": false, "ss --diag=out": false,
		"ss -N other": false, "fuser 80,host.example/tcp": false, "sh -c true": false, "/bin/ss": false, "": false,
	} {
		if isHarmless(strings.Fields(line)) != want {
			t.Errorf("%q: want %t", line, want)
		}
	}
}
