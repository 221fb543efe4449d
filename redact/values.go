package redact

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/toolgate/toolgate/internal/secret"
)

// This file tells the secrets in a file or a variable from its ordinary values.

// value is a secret. With a label, it is one only where that comes before it.
type value struct{ name, label, text string }

// settingPattern matches NAME=value, name: value and "name": "value". Its groups are the name, and the value in three kinds of quotes.
var settingPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)([A-Za-z_][\w.-]*)["']?[ \t]*[:=][ \t]*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|([^\r\n]*?)(?:[ \t]+#[^\r\n]*)?[ \t,;]*(?:\r|$))`)
})

// innerPattern finds the value in other spellings of one with no quotes: in backticks, as the default in ${NAME:-value},
// and before a second setting on its line.
var innerPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile("^`(.*)`$" + `|^\$\{\w+:?[-=](.*)\}$|^(\S+)([ \t]+[A-Z_][A-Z\d_]*=.*)$`)
})

// inFile lists a file's secrets. In one of settings, any value is a secret that does not look ordinary.
func inFile(name, content string, isSettings bool) (values []value) {
	for _, hit := range findShapes([]byte(content), new(bool)) {
		if hit.name == privateKey {
			values = append(values, value{name: privateKey, text: content[hit.Start:hit.End]})
		}
	}
	values = append(values, inSettings(content, isSettings)...)
	// A file of one word, such as a token, is all secret.
	word := strings.TrimSpace(content)
	isOneWord := !isSettings && !strings.ContainsAny(strings.TrimRight(word, "="), " \n=:")
	if values == nil && isOneWord && !isCommonWord(word) {
		values = append(values, value{name: placeholderName(name), text: word})
	}
	return values
}

// inSettings lists the secrets among the values that content sets.
func inSettings(content string, isSettings bool) (values []value) {
	for _, at := range settingPattern().FindAllStringSubmatchIndex(content, -1) {
		start, end := max(at[4], at[6], at[8]), max(at[5], at[7], at[9])
		setting, text := content[at[2]:at[3]], content[start:end]
		if inner := innerPattern().FindStringSubmatchIndex(text); inner != nil {
			from, to := max(inner[2], inner[4], inner[6]), max(inner[3], inner[5], inner[7])
			values = append(values, inSetting(setting, content[at[2]:start+from], text[from:to], isSettings)...)
			if inner[8] >= 0 {
				values = append(values, inSettings(text[to:], isSettings)...)
			}
		}
		label, lineStart := content[at[2]:start], content[strings.LastIndexByte(content[:start], '\n')+1:start]
		// A remark such as "# Note: ask for a key!" is no value, though a word of it may be one.
		isRemark := isSettings && strings.HasPrefix(lineStart, "#") && strings.HasSuffix(label, ": ") && strings.Contains(text, " ")
		found := inSetting(setting, label, text, isSettings && !isRemark || isOneKey(text))
		if isRemark && found == nil {
			for word := range strings.FieldsSeq(text) {
				values = append(values, inSetting(setting, "", strings.Trim(word, "!?;,.()`"), true)...)
			}
		}
		values = append(values, found...)
		if found != nil {
			values = append(values, inLines(placeholderName(setting), text)...)
		}
	}
	return values
}

// isOneKey knows a value that is random whatever its name says, but not a commit's id or a digest.
func isOneKey(text string) bool {
	return secret.LooksRandom(text) && !strings.ContainsAny(text, " :") && strings.Trim(text, "0123456789abcdef") != ""
}

// inLines lists the parts of a secret that spans lines, since a line's number or a diff's sign can come between them.
func inLines(name, text string) (values []value) {
	if !strings.Contains(text, "\n") {
		return nil
	}
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); !isOrdinary(line) {
			values = append(values, value{name: name, text: line})
		}
	}
	return values
}

func inVariable(pair string) []value {
	name, text, _ := strings.Cut(pair, "=")
	if !secret.IsName(name) && !isToken(text) && !strings.Contains(text, "@") {
		return nil
	}
	return inSetting(name, name+"=", text, false)
}

// inSetting lists what is secret in one value. label is its name, up to where the value starts.
func inSetting(name, label, text string, suspectsAll bool) []value {
	isNamed := secret.IsName(name) || slices.Contains([]string{"key", "pass", "auth", "salt"}, strings.ToLower(name))
	name = placeholderName(name)
	if address, err := url.Parse(text); err == nil && address.Host != "" {
		return inURL(name, text, address, isNamed || suspectsAll)
	}
	switch {
	case text == "", isNeverSecret(text), strings.Contains(text, "PRIVATE KEY"):
		return nil
	case isNamed && (len(text) < secret.MinBytes || isCommonWord(text)):
		return []value{{name, label, text}}
	case isNamed, isToken(text), suspectsAll && !isOrdinary(text):
		return []value{{name, "", text}}
	}
	return nil
}

// inURL leaves the address itself to be seen, and takes its password and any key in it.
func inURL(name, text string, address *url.URL, takesKeys bool) (values []value) {
	if _, hasPassword := address.User.Password(); hasPassword {
		start := len(address.Scheme + "://")
		userInfo := text[start:strings.LastIndexByte(text, '@')]
		user, password, _ := strings.Cut(userInfo, ":")
		values = inSetting(name+"_PASSWORD", "://"+user+":", password, true)
	}
	if takesKeys {
		for _, key := range secret.InSetting("", address.Scheme+"://host/"+address.User.Username()+address.RequestURI()) {
			values = append(values, value{name: name, text: key})
		}
	}
	return values
}

// isNeverSecret knows switches, small numbers, paths and references to other variables.
func isNeverSecret(text string) bool {
	isKeyword := slices.Contains([]string{"true", "false", "yes", "no", "on", "off", "null", "none"}, strings.ToLower(text))
	isNumber := len(text) <= 5 && strings.Trim(text, "0123456789") == ""
	isPath := (text[0] == '/' || strings.HasPrefix(text, "./") || strings.HasPrefix(text, "~/")) && !secret.LooksRandom(text)
	isReference := strings.HasPrefix(text, "${") || strings.HasPrefix(text, placeholderStart)
	opensBlock := text == "{" || text == "["
	return isKeyword || isNumber || isPath || isReference || opensBlock
}

// isCommonWord knows a password such as "postgres", which would turn up everywhere.
func isCommonWord(text string) bool {
	return len(text) <= 12 && strings.Trim(text, "abcdefghijklmnopqrstuvwxyz") == ""
}

// wordPattern matches a word, a name in camel case, or a short number, with a few digits or a unit after it.
var wordPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:(?:\p{Lu}?\p{Ll}{2,}){1,4}\d{0,2}|\p{Lu}{1,12}\d{0,2}|\pL?\d{0,8}\pL{0,3})$`)
})

// isOrdinary knows a value made of words and numbers, such as a host, a region, a version or a title.
func isOrdinary(text string) bool {
	words := strings.FieldsFunc(text, func(c rune) bool { return strings.ContainsRune(" \t-_./:,@=<>()[]*'\"", c) })
	return len(text) < secret.MinBytes || !slices.ContainsFunc(words, func(word string) bool { return len(word) > 24 || !wordPattern().MatchString(word) })
}

// placeholderName keeps what a placeholder can hold.
func placeholderName(name string) string {
	return strings.Map(func(c rune) rune {
		if c > '~' || !isTokenByte(byte(c)) {
			return '_'
		}
		return c
	}, name[:min(len(name), 60)])
}
