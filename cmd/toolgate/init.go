package main

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolgate/toolgate/clients"
	"github.com/toolgate/toolgate/config"
)

// initRun is one run of init.
type initRun struct {
	request           clients.Request
	places            config.Places
	yes, undo, dryRun bool
	// applied is set once a plan has been written.
	applied bool
}

func initCommand(o *options) *cobra.Command {
	var r initRun
	cmd := &cobra.Command{
		Use:   "init [CLIENT]",
		Short: "Register toolgate with your MCP clients, for this project",
		Long: "Register toolgate with a client, or with each one that is installed. It shows every change and asks first.\n" +
			"CLIENT is claude-code, claude-desktop, cursor, vscode, codex, gemini, opencode or copilot.",
		Example:           "  toolgate init claude-code\n  toolgate init codex --url https://tools.example.com/mcp\n  toolgate init --undo",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeClient,
		RunE:              func(_ *cobra.Command, args []string) error { return r.run(o, args) },
	}
	flags := cmd.Flags()
	flags.BoolVarP(&r.yes, "yes", "y", false, "make the changes without asking")
	flags.BoolVar(&r.dryRun, "dry-run", false, "show the changes and make none")
	flags.BoolVar(&r.undo, "undo", false, "take back what init did")
	flags.BoolVar(&r.request.KeepTools, "keep-tools", false, "leave the client's own shell and file tools on, with a hook that puts them under the rules")
	flags.BoolVar(&r.request.KeepServers, "keep-servers", false, "leave the client's other servers outside toolgate")
	flags.StringVar(&r.request.URL, "url", "", "register a team's endpoint at this `URL`, and leave the client's tools and servers as they are")
	flags.StringVar(&r.request.TokenVariable, "token-variable", "TOOLGATE_TOKEN", "with --url, the `variable` that holds your token; \"\" to log in with a browser")
	cmd.MarkFlagsMutuallyExclusive("undo", "url")
	return cmd
}

func completeClient(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return clients.Names(clients.All()), cobra.ShellCompDirectiveNoFileComp
}

func (r *initRun) run(o *options, args []string) (err error) {
	r.places, err = o.places()
	if err != nil {
		return err
	}
	chosen, err := r.choose(args)
	if err != nil {
		return err
	}
	step := r.unregister
	if !r.undo {
		if err := r.fillRequest(o); err != nil {
			return err
		}
		step = r.register
	}
	err = forEach(chosen, step)
	if r.applied {
		err = errors.Join(err, forEach(clients.All(), r.refresh))
	}
	return err
}

// forEach goes on after a client fails.
func forEach(chosen []*clients.Client, step func(*clients.Client) error) error {
	var failures []error
	for _, client := range chosen {
		if err := step(client); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", client.Title, err))
		}
	}
	return errors.Join(failures...)
}

func (r *initRun) choose(args []string) ([]*clients.Client, error) {
	if len(args) == 1 {
		client, err := clients.Named(args[0])
		return []*clients.Client{client}, err
	}
	found := slices.DeleteFunc(clients.All(), func(c *clients.Client) bool {
		if r.undo {
			record, err := c.Record(r.places)
			// A client with one entry for all projects may have been set up for another.
			setUpHere := record != nil && record.Workspace == r.places.Workspace
			return err == nil && !setUpHere
		}
		return !c.Installed(r.places)
	})
	switch {
	case len(found) > 0:
	case r.undo:
		fmt.Println("There is nothing to undo in this project.")
	default:
		return nil, fmt.Errorf("no client was found; name one of %s", strings.Join(clients.Names(clients.All()), ", "))
	}
	return found, nil
}

func (r *initRun) fillRequest(o *options) (err error) {
	request := &r.request
	if request.URL != "" {
		endpoint, err := url.Parse(request.URL)
		if err != nil || !isPlainWebURL(endpoint) {
			return errors.New("--url must be like https://tools.example.com/mcp, with no password or query")
		}
		if strings.Trim(endpoint.Path, "/") == "" {
			request.URL = endpoint.JoinPath("mcp").String()
		}
		if strings.Trim(request.TokenVariable, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") != "" {
			return errors.New("--token-variable takes a variable's name in capitals, not the token")
		}
	}
	request.OwnStateDir = o.stateFlag(r.places) != ""
	request.Binary, err = stablePath()
	if err != nil {
		return err
	}
	request.Config, err = config.Load(r.places, config.Flags{})
	return err
}

func isPlainWebURL(endpoint *url.URL) bool {
	isWeb := endpoint.Scheme == "http" || endpoint.Scheme == "https"
	mayHoldSecret := endpoint.User != nil || endpoint.RawQuery != ""
	return isWeb && endpoint.Host != "" && !mayHoldSecret
}

// stablePath is this program's path, by way of its link on PATH if it has one, since an upgrade keeps the link.
func stablePath() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	link, _ := exec.LookPath("toolgate")
	target, err := filepath.EvalSymlinks(link)
	leadsHere := err == nil && target == self
	if leadsHere && filepath.IsAbs(link) {
		return link, nil
	}
	return self, nil
}

func (r *initRun) register(client *clients.Client) error {
	plan, err := client.Plan(r.request)
	if err != nil {
		return err
	}
	if plan.UpToDate() {
		printText(os.Stdout, client.Title+" is set up already; nothing was changed.\n"+notes(plan))
		return nil
	}
	if !r.yes && !r.dryRun {
		plan, err = r.offer(client, plan)
		if err != nil {
			return err
		}
	}
	done := fmt.Sprintf("Done. Restart %s. `toolgate doctor %s` checks it, and `toolgate init %[2]s --undo` restores the backup.", client.Title, client.Name)
	if r.request.URL != "" && r.request.TokenVariable != "" {
		done += "\nStart it with your token in " + r.request.TokenVariable + "."
	} else if len(r.request.Config.Waiting) > 0 && r.request.URL == "" {
		done += "\nSome of this project's own settings or servers wait for `toolgate trust`."
	}
	return r.apply(client, plan, done)
}

// offer asks about each part of a plan that the user may decline, and returns the plan without those declined.
func (r *initRun) offer(client *clients.Client, plan *clients.Plan) (*clients.Plan, error) {
	t, err := openTerminal()
	if err != nil {
		return plan, nil //nolint:nilerr // apply shows the plan, then says that it needs a terminal or --yes
	}
	defer t.close()
	declines := func(question string) bool {
		answer, _ := t.prompt(fmt.Sprintf(question, client.Title) + " [Y/n] ")
		return answer != "" && !isYes(answer)
	}
	request := r.request
	if plan.MovesServers {
		request.KeepServers = declines("Put %s's other servers behind toolgate, so that the rules cover them?")
	}
	if plan.SwitchesOff {
		request.KeepTools = declines("Switch off %s's own shell and file tools? If not, a hook puts them under the rules.")
	}
	return client.Plan(request)
}

func (r *initRun) unregister(client *clients.Client) error {
	plan, err := client.Undo(r.places)
	if err != nil {
		return err
	}
	if plan == nil {
		fmt.Printf("There is nothing to undo for %s in this project.\n", client.Title)
		return nil
	}
	return r.apply(client, plan, "Restored. Restart "+client.Title+".")
}

// refresh brings a client's entry up to date with the servers that were moved, or moved back, for another.
func (r *initRun) refresh(client *clients.Client) error {
	plan, err := client.Refresh(r.places)
	if err != nil || plan == nil {
		return err
	}
	if plan.String() == "" { // only the record changes
		printText(os.Stdout, notes(plan))
		return plan.Apply()
	}
	return r.apply(client, plan, "Updated for the servers that are now behind toolgate. Restart "+client.Title+".")
}

func (r *initRun) apply(client *clients.Client, plan *clients.Plan, done string) error {
	printText(os.Stdout, "== "+client.Title+"\n"+plan.String()+notes(plan))
	if r.dryRun {
		return nil
	}
	if !r.yes {
		err := confirm("Make these changes?")
		if errors.Is(err, errNotConfirmed) {
			return err
		}
		if err != nil {
			return fmt.Errorf("%w; --yes makes the changes without asking", err)
		}
	}
	if err := plan.Apply(); err != nil {
		return err
	}
	r.applied = true
	fmt.Println(done)
	return nil
}

func notes(plan *clients.Plan) (text string) {
	for _, note := range plan.Notes {
		text += "Note: " + note + "\n"
	}
	return text
}
