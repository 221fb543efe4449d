package team

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Status says whether a user has access, and if not, why.
type Status string

// The statuses. Only [Admin.LetInAgain] ends Revoked and Deleted. The provider's word also ends Removed and Lapsed.
const (
	Active  Status = "active"
	Revoked Status = "revoked"
	// Removed is for a user who, the provider says, is no longer in an allowed group.
	Removed Status = "removed"
	// Lapsed is for a user whom the provider has not confirmed in time.
	Lapsed Status = "lapsed"
	// Deleted is for a user of whom only the name is kept, so that the provider cannot bring them back.
	Deleted Status = "deleted"
)

// User is one of the team's users. Groups and Admin belong to the user, whichever way they come in.
type User struct {
	Name    string
	Status  Status
	Created time.Time
	// Given is what an admin has set, and Claimed what the provider says.
	Given, Claimed Rights
	// Lapses is when the provider's word runs out. It is zero if there is none, or it never does.
	Lapses time.Time
	// Version changes with Status and Given.
	Version int64

	// claimedAt is when the provider issued Claimed. It is zero for a user whom the provider does not vouch for.
	claimedAt time.Time
	// claimsFrom is the time before which the provider's tokens do not count.
	claimsFrom time.Time
	// isNew marks a user who is added by the change under way.
	isNew bool
}

// Rights are what a user has from one source.
type Rights struct {
	Groups []string
	Admin  bool
}

func (r Rights) equal(other Rights) bool {
	return r.Admin == other.Admin && slices.Equal(sortedSet(r.Groups), sortedSet(other.Groups))
}

// Groups are the user's groups from both sources.
func (u *User) Groups() []string { return sortedSet(slices.Concat(u.Given.Groups, u.Claimed.Groups)) }

// IsAdmin reports whether the user has access and either source makes them an admin.
func (u *User) IsAdmin() bool { return u.Status == Active && (u.Given.Admin || u.Claimed.Admin) }

// ErrNoAccess is wrapped by the error of [User.CheckAccess].
var ErrNoAccess = errors.New("has no access")

// CheckAccess returns nil for an active user, and else says why they are kept out.
func (u *User) CheckAccess() error {
	why := "it has been revoked, and only an admin can let them in again"
	switch u.Status {
	case Active:
		return nil
	case Removed:
		why = "the login provider says that they are in none of the allowed groups"
	case Lapsed:
		why = "the login provider has not confirmed them lately, so they must sign in there again"
	}
	return fmt.Errorf("%s %w: %s", u.Name, ErrNoAccess, why)
}

// Namesakes gives, for each user whose name differs from others' only in case, those others' names. They may be one person.
// Deleted users count as nobody's namesake.
func Namesakes(users []*User) map[string][]string {
	byLowerName := map[string][]string{}
	for _, user := range users {
		if user.Status != Deleted {
			lower := lowerASCII(user.Name)
			byLowerName[lower] = append(byLowerName[lower], user.Name)
		}
	}
	namesakes := map[string][]string{}
	for _, user := range users {
		for _, other := range byLowerName[lowerASCII(user.Name)] {
			if other != user.Name {
				namesakes[user.Name] = append(namesakes[user.Name], other)
			}
		}
	}
	return namesakes
}

func sortedSet(texts []string) []string {
	sorted := append([]string{}, texts...)
	slices.Sort(sorted)
	return slices.Compact(sorted)
}

// isLabel reports whether text can name a group, a user or a token.
func isLabel(text string) bool {
	printable := utf8.ValidString(text) && !strings.ContainsFunc(text, func(c rune) bool { return !unicode.IsPrint(c) })
	return text != "" && len(text) <= 256 && printable
}

func isUserName(text string) bool { return isLabel(text) && !strings.Contains(text, " ") }

// isAddress reports whether a name is an email address, in which case does not count.
// In other names it can: a provider may give two people the ids "aB" and "Ab".
func isAddress(name string) bool { return strings.Contains(name, "@") }

// lowerASCII leaves other letters alone. Unicode would turn the Kelvin sign into k, and so one person's address into another's.
func lowerASCII(text string) string {
	return strings.Map(func(c rune) rune {
		if 'A' <= c && c <= 'Z' {
			return c - 'A' + 'a'
		}
		return c
	}, text)
}
