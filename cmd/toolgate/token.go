package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolgate/toolgate/app"
	"github.com/toolgate/toolgate/gateway/audit"
	"github.com/toolgate/toolgate/store"
	"github.com/toolgate/toolgate/team"
	"github.com/toolgate/toolgate/team/vault"
)

func tokenCommand(o *options) *cobra.Command {
	cmd := &cobra.Command{Use: "token", Short: "Give and take away access to a team's server"}
	cmd.AddCommand(tokenCreateCommand(o), tokenListCommand(o), tokenRevokeCommand(o), forgetCredentialsCommand(o))
	return cmd
}

func tokenRevokeCommand(o *options) *cobra.Command {
	return &cobra.Command{
		Use:   "revoke USER|ID",
		Short: "Revoke one token, or all of a user's access",
		Long:  "Revoke one token by its id, or all of a user's tokens and their OIDC login.\nThe user's files stay; token create --let-in-again undoes it.",
		Args:  cobra.ExactArgs(1),
		RunE: o.asAdmin(func(ctx context.Context, admin team.Admin, _ *store.Store, args []string) error {
			token, err := admin.Directory.Token(ctx, args[0])
			if errors.Is(err, team.ErrUnknown) {
				return admin.RevokeUser(ctx, args[0])
			}
			if err != nil {
				return err
			}
			return admin.RevokeToken(ctx, token)
		}),
	}
}

func forgetCredentialsCommand(o *options) *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "forget-credentials",
		Short: "Delete all users' keys and logins, to start with a new secret key",
		Long: "Delete all users' keys and logins to upstream servers, after the secret key is lost or has leaked.\n" +
			"Stop every replica first. The next one to start sets the key. Tokens and files stay.",
		Args: cobra.NoArgs,
		RunE: o.asAdmin(func(ctx context.Context, admin team.Admin, database *store.Store, _ []string) error {
			if !yes {
				return errors.New("every user would have to enter their keys and log in to upstream servers again; --yes goes ahead")
			}
			return admin.Record("forget-credentials", team.Details{}, func() error { return vault.Forget(ctx, database) })
		}),
	}
	cmd.Flags().BoolVar(&yes, "yes", false, "go ahead")
	return cmd
}

// asAdmin adapts work to a command. It reads no settings, so access can be revoked while they are broken.
func (o *options) asAdmin(work func(context.Context, team.Admin, *store.Store, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		places, err := o.places()
		if err != nil {
			return err
		}
		database, log := o.storage(places)
		defer database.Close()
		defer log.Close()
		return work(cmd.Context(), commandLineAdmin(database, log), database, args)
	}
}

// commandLineAdmin is whoever runs the command. The space in the name sets it apart from every user's.
func commandLineAdmin(database *store.Store, log *audit.Log) team.Admin {
	return team.Admin{Directory: team.NewDirectory(database), Audit: log, Name: app.UserName() + " (command line)"}
}

func tokenCreateCommand(o *options) *cobra.Command {
	var request team.TokenRequest
	var makeAdmin, letIn bool
	var expires string
	cmd := &cobra.Command{
		Use:     "create USER",
		Short:   "Print a new token for a user",
		Long:    "Print a new token for a user. It is shown only now.\n--group and --admin change the user, and so hold for all of their tokens.",
		Example: "  toolgate token create ana --group backend --expires 90d",
		Args:    cobra.ExactArgs(1),
	}
	cmd.RunE = o.asAdmin(func(ctx context.Context, admin team.Admin, _ *store.Store, args []string) (err error) {
		request.User = args[0]
		request.Lifetime, err = parseLifetime(expires)
		if err != nil {
			return err
		}
		if cmd.Flags().Changed("admin") {
			request.Rights.Admin = &makeAdmin
		}
		for i, group := range request.Rights.Groups {
			request.Rights.Groups[i] = strings.TrimSpace(group)
		}
		return createToken(ctx, admin, request, letIn)
	})
	cmd.Flags().StringSliceVar(&request.Rights.Groups, "group", nil, "the user's `groups`, in place of those they had")
	cmd.Flags().BoolVar(&makeAdmin, "admin", false, "make the user an admin in the console")
	cmd.Flags().StringVar(&request.Name, "name", "", "what the token is for, as a short `text`")
	cmd.Flags().BoolVar(&letIn, "let-in-again", false, "give access back to a user who has lost it")
	cmd.Flags().StringVar(&expires, "expires", "never", "how long the token lasts: an `age` such as 12h or 90d")
	return cmd
}

func createToken(ctx context.Context, admin team.Admin, request team.TokenRequest, letIn bool) error {
	user, err := admin.Directory.Find(ctx, request.User)
	isKeptOut := err == nil && user.Status != team.Active
	switch {
	case isKeptOut && !letIn:
		return fmt.Errorf("%w; --let-in-again gives them access", user.CheckAccess())
	case isKeptOut:
		if err := admin.LetInAgain(ctx, user.Name, user.Version); err != nil {
			return err
		}
	}
	secret, token, err := admin.CreateToken(ctx, request)
	if err != nil {
		return err
	}
	tell(fmt.Sprintf("made the token %s for %s", token.ID, token.User))
	fmt.Println(secret)
	known, _ := admin.Directory.KnownGroups(ctx) // with none, nothing can be said
	for _, group := range request.Rights.Groups {
		if len(known) > 0 && !slices.Contains(known, group) {
			tell(fmt.Sprintf("no rule names the group %q; the server's groups are %s", group, strings.Join(known, ", ")))
		}
	}
	return nil
}

func parseLifetime(text string) (time.Duration, error) {
	if text == "never" {
		return 0, nil
	}
	lifetime, err := time.ParseDuration(text)
	if days, ok := strings.CutSuffix(text, "d"); ok {
		var count uint64
		count, err = strconv.ParseUint(days, 10, 16)
		lifetime = time.Duration(count) * 24 * time.Hour
	}
	if err != nil || lifetime <= 0 {
		return 0, fmt.Errorf("--expires %q is not an age such as 12h or 90d, nor never", text)
	}
	return lifetime, nil
}

// listedToken is a token with its user's rights.
type listedToken struct {
	team.Token
	Groups []string `json:"groups"`
	Admin  bool     `json:"admin"`
}

func tokenListCommand(o *options) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "list [USER]",
		Short: "List the tokens that work",
		Args:  cobra.MaximumNArgs(1),
		RunE: o.asAdmin(func(ctx context.Context, admin team.Admin, _ *store.Store, args []string) error {
			tokens, err := workingTokens(ctx, admin.Directory, strings.Join(args, ""))
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(tokens)
			}
			rows := newTable("ID", "USER", "GROUPS", "ADMIN", "CREATED", "EXPIRES", "LAST USED", "NAME")
			for _, t := range tokens {
				rows.add(t.ID, t.User, strings.Join(t.Groups, ","), strconv.FormatBool(t.Admin),
					t.Created.Format(time.DateOnly), timeOr(t.Expires, "never"), timeOr(t.LastUsed, "-"), t.Name)
			}
			printTables(rows)
			return nil
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// workingTokens lists those of one user, or with "" everyone's.
func workingTokens(ctx context.Context, directory *team.Directory, name string) ([]listedToken, error) {
	if user, err := directory.Find(ctx, name); err == nil {
		name = user.Name
	}
	tokens, err := directory.Tokens(ctx, name)
	if err != nil {
		return nil, err
	}
	users, err := directory.Users(ctx)
	if err != nil {
		return nil, err
	}
	byName := make(map[string]*team.User, len(users))
	for _, user := range users {
		byName[user.Name] = user
	}
	listed := []listedToken{}
	for _, token := range tokens {
		if user := byName[token.User]; user.Status == team.Active {
			listed = append(listed, listedToken{token, user.Groups(), user.IsAdmin()})
		}
	}
	return listed, nil
}

func timeOr(t time.Time, ifZero string) string {
	if t.IsZero() {
		return ifZero
	}
	return t.Format(time.DateTime)
}
