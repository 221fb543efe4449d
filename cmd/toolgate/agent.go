package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/toolgate/toolgate/app"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/toolgate/toolgate/agent"
	"github.com/toolgate/toolgate/agent/headless"
	"github.com/toolgate/toolgate/agent/model/provider"
	"github.com/toolgate/toolgate/agent/tui"
)

const maxPipedBytes = 10 << 20

type agentOptions struct {
	app.AgentOptions
	print          bool
	format, schema string
}

func agentCommand(o *options) *cobra.Command {
	var f agentOptions
	cmd := &cobra.Command{
		Use:   "agent [PROMPT]",
		Short: "Work with a model that has these tools, under these rules",
		Long: "Work with a model in the terminal. With -p, or with no terminal, run one prompt and print the answer;\n" +
			"a call that would ask is then refused. The exit status is 0 only if the model finished.",
		Example: "  toolgate agent --model anthropic/claude-sonnet-5-5\n" +
			"  git diff | toolgate agent -p 'Review this change' --output-format json",
		RunE: func(cmd *cobra.Command, args []string) error {
			prompt := strings.Join(args, " ")
			forProgram := f.print || f.schema != "" || f.format != headless.Text
			if forProgram || !isTerminal(os.Stdin) || !isTerminal(os.Stdout) {
				return o.runHeadless(cmd.Context(), f, prompt)
			}
			return o.runInTerminal(cmd.Context(), f, prompt)
		},
	}
	flags := cmd.Flags()
	flags.BoolVarP(&f.print, "print", "p", false, "run one prompt, with what is piped to stdin, and exit")
	flags.StringVar(&f.format, "output-format", headless.Text, "text, json or stream-json")
	flags.StringVar(&f.schema, "json-schema", "", "a JSON `schema` that the answer must fit")
	flags.IntVar(&f.MaxTurns, "max-turns", 0, "fail if the model is not done after this many replies")
	flags.Float64Var(&f.Budget, "max-budget-usd", 0, "make no request once this much is spent")
	flags.BoolVarP(&f.Latest, "continue", "c", false, "go on with this workspace's latest session")
	flags.StringVarP(&f.Resume, "resume", "r", "", "go on with the session that has this `id`")
	flags.StringVar(&f.Appended, "append-system-prompt", "", "`text` to add to the system prompt")
	flags.StringVar(&f.Remote, "remote", "", "use the tools of the toolgate at this `URL`, with the token in $TOOLGATE_TOKEN")
	cmd.MarkFlagsMutuallyExclusive("continue", "resume")
	return o.addModelFlags(o.addSettingsFlags(cmd))
}

// addModelFlags gives a command the flags that choose a model.
func (o *options) addModelFlags(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVar(&o.flags.Model, "model", "", "the model, as anthropic/NAME or openai/NAME")
	return cmd
}

// openForAgent is open, but first refuses what could only fail later, or be ignored.
func (o *options) openForAgent(purpose app.Purpose, f agentOptions) (*app.App, error) {
	rules := o.settingsFlags()
	switch {
	case f.MaxTurns < 0 || f.Budget < 0:
		return nil, errors.New("--max-turns and --max-budget-usd must not be negative")
	case f.Remote != "" && (rules.Mode != "" || slices.Concat(rules.Allowed, rules.Disallowed, rules.Tools, rules.AddDirs, rules.MCPConfigs) != nil):
		return nil, errors.New("with --remote the other toolgate's rules and tools apply; give it the flags that choose them")
	}
	a, err := o.open(purpose)
	if err != nil {
		return nil, err
	}
	_, err = provider.Open(a.Config())
	if err == nil && a.Places().Workspace == "" && f.Remote == "" {
		err = errors.New("this is not a project's folder; go to one, or name it with -C")
	}
	if err != nil {
		a.Close()
		return nil, err
	}
	return a, nil
}

func (o *options) runHeadless(ctx context.Context, f agentOptions, prompt string) error {
	if !slices.Contains([]string{headless.Text, headless.JSON, headless.StreamJSON}, f.format) {
		return fmt.Errorf("--output-format is %q; it must be text, json or stream-json", f.format)
	}
	var output *agent.Output
	if f.schema != "" {
		var err error
		output, err = agent.NewOutput([]byte(f.schema))
		if err != nil {
			return fmt.Errorf("--json-schema: %w", err)
		}
	}
	// A run that is not watched must have every server's tools from its first request.
	a, err := o.openForAgent(app.Listing, f)
	if err != nil {
		return err
	}
	defer a.Close()
	piped, err := readPiped()
	if err != nil {
		return err
	}
	if strings.TrimSpace(prompt) == "" {
		prompt, piped = piped, ""
	}
	if prompt == "" {
		return errors.New("there is no prompt; give one as an argument, or on stdin")
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	ctx, stop := untilSignalled(ctx)
	defer stop()
	printer := &headless.Printer{Format: f.format, Out: os.Stdout, Notes: os.Stderr, Terminal: isTerminal(os.Stdout)}
	err = a.RunHeadless(ctx, f.AgentOptions, printer, output, prompt, piped)
	signal.Stop(signals)
	if err != nil && len(signals) > 0 {
		return exitStatus(128 + (<-signals).(syscall.Signal))
	}
	return err
}

func (o *options) runInTerminal(ctx context.Context, f agentOptions, prompt string) error {
	purpose := app.Lasting
	if f.Remote != "" {
		purpose = app.OneShot // nothing is served from here
	}
	a, err := o.openForAgent(purpose, f)
	if err != nil {
		return err
	}
	defer a.Close()
	ctx, stop := untilSignalled(ctx)
	defer stop()
	session, err := a.Chat(ctx, f.AgentOptions, tui.New(os.Stdin, os.Stdout, fillForm), prompt)
	if session != "" {
		fmt.Println("To go on later: toolgate agent --resume", session)
	}
	return err
}

func readPiped() (string, error) {
	var piped []byte
	if !isTerminal(os.Stdin) {
		hint := time.AfterFunc(3*time.Second, func() {
			fmt.Fprintln(os.Stderr, "toolgate: waiting for stdin to end; if nothing is coming, add < /dev/null")
		})
		defer hint.Stop()
		var err error
		piped, err = io.ReadAll(io.LimitReader(os.Stdin, maxPipedBytes+1))
		if err != nil {
			return "", fmt.Errorf("reading stdin: %w", err)
		}
	}
	if len(piped) > maxPipedBytes {
		return "", fmt.Errorf("stdin is over the limit of %d MB; save it to a file, and name that in the prompt", maxPipedBytes>>20)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), piped)
	return strings.TrimSpace(string(text)), err
}
