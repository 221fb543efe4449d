package cmdline

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// domainPrefix marks the host in a rule such as Bash(curl domain:example.com).
const domainPrefix = "domain:"

const methodGet = "GET"

// The options of curl that change neither where a request goes nor a file.
const (
	curlLetters = "sSfLiIvgN#"
	curlFlags   = "--silent --show-error --fail --fail-with-body --location --include --head --verbose --compressed --globoff --no-buffer"
	curlValues  = "-H --header -A --user-agent -m --max-time --connect-timeout --retry --retry-delay"
	curlBodies  = "-d --data --data-raw --json"
)

// Request is all that a plain use of curl does: it sends one method to one host, and prints the response.
type Request struct {
	// Method is GET for HEAD too. Host has the port, if one was given.
	Method, Host string
}

// PlainRequest reads a curl command. It is not plain if it touches a file, has several hosts, or has an option that is not known here.
func PlainRequest(argv []string) (request Request, isPlain bool) {
	if len(argv) == 0 || argv[0] != "curl" || slices.ContainsFunc(argv, hasGap) {
		return Request{}, false
	}
	method, implied := "", methodGet
	for i := 1; i < len(argv); i++ {
		word, value := argv[i], ""
		if i+1 < len(argv) {
			value = argv[i+1]
		}
		isInline := value != "" && !strings.HasPrefix(value, "@")
		isLetters := len(word) > 1 && word[0] == '-' && strings.Trim(word[1:], curlLetters) == ""
		switch {
		case isLetters, listed(curlFlags, word):
			continue
		case !strings.HasPrefix(word, "-"):
			host := hostOf(word)
			if host == "" || request.Host != "" && host != request.Host {
				return Request{}, false
			}
			request.Host = host
			continue
		case listed("-X --request", word) && IsName(value):
			method = value
		case listed(curlBodies, word) && isInline:
			implied = "POST"
		case listed("-w --write-out", word) && isInline && !strings.Contains(value, "%output"):
		case listed(curlValues, word) && isInline:
		case listed("-o --output", word) && value == "/dev/null":
		default:
			return Request{}, false
		}
		i++
	}
	request.Method = cmp.Or(method, implied)
	sendsBodyWithGet := request.Method == methodGet && implied != methodGet
	return request, request.Host != "" && !sendsBodyWithGet
}

// plainURL has nothing ahead of its path that curl and a person could read differently.
var plainURL = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:https?://([\w.-]+(?::\d+)?)|((?:localhost|127\.0\.0\.1)(?::\d+)?))(?:[/?]|$)`)
})

func hostOf(address string) string {
	match := plainURL().FindStringSubmatch(address)
	if match == nil {
		return ""
	}
	return strings.ToLower(match[1] + match[2])
}

// RuleWords are those of the rule that allows such requests.
func (r Request) RuleWords() []string {
	if r.Method == methodGet {
		return []string{"curl", domainPrefix + r.Host}
	}
	return []string{"curl", "-X", r.Method, domainPrefix + r.Host}
}

// RuleHost returns the host of a rule with the words that RuleWords gives, or "".
func RuleHost(words []string) string {
	host, isRequest := strings.CutPrefix(words[len(words)-1], domainPrefix)
	if words[0] != "curl" || !isRequest {
		return ""
	}
	return host
}
