//go:build linux

package deploy

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/internal/testenv"
	"github.com/toolgate/toolgate/tool/tooltest"
)

// helm runs a command on the chart, with the required values and those given.
func helm(t *testing.T, command, kubernetes, values string) (string, error) {
	values = strings.TrimSuffix("image=example.com/toolgate:1,publicURL=https://tools.example.com,"+values, ",")
	cmd := exec.Command(testenv.Need(t, "helm"), append(strings.Fields(command), "helm/toolgate", "--kube-version", kubernetes, "--set", values)...)
	cmd.Env = []string{"HOME=" + t.TempDir()}
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func TestTheChartRenders(t *testing.T) {
	tooltest.DependOn("helm")
	userNamespace := []string{"hostUsers: false", "procMount: Unmasked"}
	for name, c := range map[string]struct {
		kubernetes, values string
		wants, lacks       []string
	}{
		"with the sandbox": {kubernetes: "1.33.0", wants: append(userNamespace, "type: Localhost", "type: Recreate")},
		"with the runtime's defaults": {
			kubernetes: "1.30.0", values: "seccompProfile=",
			wants: []string{"type: RuntimeDefault"}, lacks: []string{"hostUsers", "procMount", "appArmorProfile"},
		},
		"with a runtime whose defaults allow the sandbox": {kubernetes: "1.33.0", values: "seccompProfile=,userNamespace=true", wants: userNamespace},
		"with everything": {
			kubernetes: "1.33.0",
			values:     "replicas=2,secret=s,storage.accessMode=ReadWriteMany,ingress.enabled=true,ingress.tlsSecret=tls,metricsTokenSecret=m",
			wants:      []string{"kind: PodDisruptionBudget", "kind: Ingress", "upstream-hash-by", "kind: ServiceMonitor", "key: TOOLGATE_DATABASE"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if output, err := helm(t, "lint --strict", c.kubernetes, c.values); err != nil {
				t.Fatal(output)
			}
			rendered, err := helm(t, "template", c.kubernetes, c.values)
			if err != nil {
				t.Fatal(rendered)
			}
			for _, want := range c.wants {
				if !strings.Contains(rendered, want) {
					t.Errorf("%q is not rendered", want)
				}
			}
			for _, unwanted := range c.lacks {
				if strings.Contains(rendered, unwanted) {
					t.Errorf("%q is rendered", unwanted)
				}
			}
		})
	}
}

func TestTheChartRefusesWhatCannotWork(t *testing.T) {
	for _, c := range []struct{ kubernetes, values, want string }{
		{"1.32.0", "", "needs Kubernetes 1.33"},
		{"1.33.0", "replicas=2", "more than one replica needs"},
	} {
		output, err := helm(t, "template", c.kubernetes, c.values)
		if err == nil || !strings.Contains(output, c.want) {
			t.Errorf("%s %s: %s", c.kubernetes, c.values, output)
		}
	}
}
