//go:build linux

package e2e

import (
	"database/sql"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver

	"github.com/toolgate/toolgate/internal/testenv"
	"github.com/toolgate/toolgate/tool/tooltest"
)

// installed finds a program on PATH or where Debian keeps it, or skips the test.
func installed(t *testing.T, name, pattern string) string {
	if path, err := exec.LookPath(name); err == nil {
		return path
	}
	found, _ := filepath.Glob(filepath.Join(pattern, name))
	if len(found) == 0 {
		testenv.Missing(t, "%s is not installed", name)
	}
	return found[len(found)-1]
}

// service is a program with a scratch folder. It runs as nobody under root, which PostgreSQL insists on.
type service struct {
	t   *testing.T
	dir string
}

const nobody = 65534

func newService(t *testing.T) service {
	dir, err := os.MkdirTemp("", "toolgate-service")
	if err == nil && os.Geteuid() == 0 {
		err = os.Chown(dir, nobody, nobody)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	return service{t, dir}
}

func (s service) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = s.dir, []string{"LANG=C"}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return cmd
}

// start runs a program until the test ends, or stop is called. SIGQUIT ends PostgreSQL as a crash would.
func (s service) start(signal os.Signal, program string, args ...string) (stop func()) {
	cmd := s.command(program, args...)
	if err := cmd.Start(); err != nil {
		s.t.Fatal(err)
	}
	stop = func() {
		_ = cmd.Process.Signal(signal)
		_ = cmd.Wait()
	}
	s.t.Cleanup(stop)
	return stop
}

type postgres struct {
	service
	*sql.DB
	url, program, port string
	crash              func()
}

// postgresPrograms is where Debian keeps them.
const postgresPrograms = "/usr/lib/postgresql/*/bin"

func startPostgres(t *testing.T) *postgres {
	p := &postgres{program: installed(t, "postgres", postgresPrograms), service: newService(t)}
	if output, err := p.command(installed(t, "initdb", postgresPrograms), "-D", "data", "-U", "gate", "-A", "trust", "-E", "UTF8", "--no-sync").CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, output)
	}
	address := tooltest.FreeAddress(t)
	_, p.port, _ = net.SplitHostPort(address)
	p.url = "postgres://gate@" + address + "/postgres?sslmode=disable"
	var err error
	p.DB, err = sql.Open("pgx", p.url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.Close() })
	p.boot()
	return p
}

func (p *postgres) boot() {
	p.crash = p.start(syscall.SIGQUIT, p.program, "-D", "data", "-h", "127.0.0.1", "-p", p.port, "-k", "")
	eventually(p.t, "PostgreSQL is up", func() bool { return p.Ping() == nil })
}

// startNginx puts nginx in front of replicas, as docs/team.md has it, and returns its URL.
func startNginx(t *testing.T, replicas ...string) string {
	program, s, address := installed(t, "nginx", "/usr/sbin"), newService(t), tooltest.FreeAddress(t)
	config := tooltest.WriteFile(t, filepath.Join(s.dir, "nginx.conf"), fmt.Sprintf(`
		daemon off; pid nginx.pid; events {}
		http {
			access_log off; client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
			upstream toolgate { hash $user consistent; server %s; keepalive 64; }
			upstream any { server %[1]s; keepalive 64; }
			server {
				listen %[2]s;
				proxy_http_version 1.1; proxy_buffering off; proxy_read_timeout 1d; client_max_body_size 16m;
				location / {
					auth_request /affinity; auth_request_set $user $upstream_http_toolgate_affinity;
					proxy_pass http://toolgate; proxy_set_header Connection ""; proxy_set_header Host $http_host;
				}
				location = /affinity {
					internal; proxy_pass_request_body off; proxy_set_header Content-Length "";
					proxy_pass http://any; proxy_set_header Connection ""; proxy_set_header Host $http_host;
				}
			}
		}`, strings.Join(replicas, "; server "), address))
	if err := os.Chmod(config, 0o644); err != nil {
		t.Fatal(err)
	}
	s.start(syscall.SIGTERM, program, "-p", s.dir, "-e", "error.log", "-c", config)
	eventually(t, "nginx is up", func() bool {
		status, _ := statusAndBody(http.Get("http://" + address + "/healthz"))
		return status == http.StatusOK
	})
	return "http://" + address
}
