package secret

import (
	"net/url"
	"slices"
	"strings"
)

// minRandomBytes is the shortest run of letters and digits that is taken for a key whatever its name.
const minRandomBytes = 16

// IsName reports whether a field, header or variable of this name is likely to hold a secret.
func IsName(name string) bool {
	name = strings.ToLower(name)
	for _, part := range [...]string{"secret", "passw", "passphrase", "credential", "authorization", "cookie", "apikey", "accesskey", "privatekey", "database_url"} {
		if strings.Contains(name, part) {
			return true
		}
	}
	for _, suffix := range [...]string{"token", "_key", "-key", "_pass", "_pwd", "_pat"} {
		if strings.HasSuffix(name, suffix) {
			return true
		}
	}
	return false
}

// InVariables returns the values of the variables whose names say that they are secret. A path only says where one is.
func InVariables(variables map[string]string) []string {
	var values []string
	for name, value := range variables {
		if IsName(name) && !strings.HasPrefix(value, "/") {
			values = append(values, value)
		}
	}
	return values
}

// InSetting returns what is secret in a variable, header or flag that is given to a program. It goes by the name and
// by the value's shape. A setting such as a region or a host has nothing, since masking it would spoil results.
func InSetting(name, value string) []string {
	named := IsName(name)
	if strings.HasPrefix(value, "/") && !named {
		return nil
	}
	var found []string
	if address, err := url.Parse(value); err == nil && address.Host != "" {
		found = inURL(address)
		if !named {
			return found
		}
	}
	lowerName := strings.ToLower(name)
	if !named && !strings.HasSuffix(lowerName, "auth") && lowerName != "key" {
		return randomRuns(value)
	}
	found = append(found, withRandomRuns(value)...)
	scheme, credential, _ := strings.Cut(value, " ")
	if slices.Contains([]string{"bearer", "basic", "token", "apikey"}, strings.ToLower(scheme)) {
		found = append(found, withRandomRuns(credential)...)
	}
	return found
}

func inURL(address *url.URL) []string {
	password, _ := address.User.Password()
	found := withRandomRuns(password)
	for key, values := range address.Query() {
		found = append(found, InSetting("-"+key, values[0])...)
	}
	return append(found, randomRuns(address.User.Username()+"/"+address.Path)...)
}

// withRandomRuns returns a secret and its random parts, which a program may show without the rest.
func withRandomRuns(value string) []string {
	if len(value) < MinBytes {
		return nil
	}
	return append(randomRuns(value), value)
}

// randomRuns returns the long runs of letters and digits mixed.
func randomRuns(text string) []string {
	var runs []string
	for run := range strings.FieldsFuncSeq(text, func(c rune) bool { return !isLetter(c) && !isDigit(c) }) {
		if len(run) >= minRandomBytes && strings.ContainsFunc(run, isDigit) && strings.ContainsFunc(run, isLetter) {
			runs = append(runs, run)
		}
	}
	return runs
}

// LooksRandom reports whether text has a long run of letters and digits mixed, as a key has and a name has not.
func LooksRandom(text string) bool { return randomRuns(text) != nil }
