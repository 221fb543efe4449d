package pattern

import (
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestSyntax(t *testing.T) {
	for _, c := range []struct{ expression, text, want string }{
		{`\w+`, "naïve 变量", "naïve|变量"},
		{`\bé\b`, "été é", "é"},
		{`\d+`, "٣4", "٣4"},
		{`(?-u)\w+`, "naïve", "na|ve"},
		{`(?i)mask`, "MAſ\u212A", "MAſ\u212A"},
		{`(?i)привет`, "ПРИВЕТ", "ПРИВЕТ"},
		{`\<a.|.b\>`, "ax xay xb xby", "ax|xb"},
		{`[a-z&&[^aeiou]]+`, "strength", "str|ngth"},
		{`[\w--\d]+`, "a1b", "a|b"},
		{`[a-c~~b-d]`, "abcd", "a|d"},
		{`[]a-]+`, "x]-a", "]-a"},
		{`(?i)[^a]`, "Ab", "b"},
		{`[[:upper:]\d]+`, "aB1", "B1"},
		{"(?x) a \\  b # comment", "a b", "a b"},
		{`(?<name>a)\u{e9}\x41`, "aéA", "aéA"},
		{`\p{Greek}+\P{sc=Greek}`, "aβγd", "βγd"},
		{`a$`, "a\r", "a"},
		{`a.b`, "a\xffb", ""},
		{`interface{}`, "interface{}", "interface{}"},
	} {
		p, err := Compile(c.expression, Options{})
		if err != nil {
			t.Errorf("%s: %v", c.expression, err)
			continue
		}
		var got []string
		for start, end := range p.Matcher(t.Context()).Matches([]byte(c.text)) {
			got = append(got, c.text[start:end])
		}
		if strings.Join(got, "|") != c.want {
			t.Errorf("%s in %q: got %q, want %q", c.expression, c.text, got, c.want)
		}
	}
}

func TestErrors(t *testing.T) {
	for expression, want := range map[string]string{
		`f(`: "missing closing )", `[a`: "not closed", `a(?=b)`: "look-ahead", `(a)\1`: "backreferences", `a\nb`: "multiline",
		`\p{Nope}`: "Nope", `[z-a]`: "range", `\q`: "escape", `*a`: "repetition", `(?`: "flags", `a\`: "backslash", `(a{999}){999}`: "repeat",
		`a{,2}`: "least count",
	} {
		if _, err := Compile(expression, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", expression, err, want)
		}
	}
}

func randomExpression(random *rand.Rand, depth int) string {
	atoms := []string{"a", "b", "k", "ab", "kab", "abba", " ", ".", "[ab]", "[^a]", `\w`, `\s`, `\b`, `\B`, "^", "$", "(?i:ka)"}
	if depth == 0 {
		return atoms[random.IntN(len(atoms))]
	}
	left, right := randomExpression(random, depth-1), randomExpression(random, random.IntN(depth))
	switch random.IntN(4) {
	case 0:
		return "(" + left + "|" + right + ")"
	case 1:
		return "(" + left + ")" + []string{"*", "+", "?", "+?", "{2}", "{1,2}", "{0,2}"}[random.IntN(7)]
	}
	return left + right
}

// On ASCII text the standard library means the same by these expressions.
func TestAgreesWithRegexp(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		expression := randomExpression(random, random.IntN(5))
		text := make([]byte, random.IntN(200))
		for i := range text {
			text[i] = "aaabbbkK \n"[random.IntN(10)]
		}
		whole, err := Compile(expression, Options{Multiline: true})
		if err != nil {
			t.Fatal(expression, err)
		}
		var got [][]int
		for start, end := range whole.Matcher(t.Context()).Matches(text) {
			got = append(got, []int{start, end})
		}
		reference := regexp.MustCompile("(?ms)" + expression)
		if want := reference.FindAllIndex(text, -1); !slices.EqualFunc(got, want, slices.Equal) {
			t.Fatalf("%s in %q:\n got %v\nwant %v", expression, text, got, want)
		}
		byLine, _ := Compile(expression, Options{})
		matcher, offset := byLine.Matcher(t.Context()), 0
		for line := range strings.Lines(string(text)) {
			start, _, ok := matcher.NextLine(text, offset)
			if (ok && start == offset) != reference.MatchString(strings.TrimSuffix(line, "\n")) {
				t.Fatalf("%s is wrong about the line %q", expression, line)
			}
			offset += len(line)
		}
	}
}

// Rare matches in a long text are what the lanes are for.
func TestLongTextAgreesWithRegexp(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	text := make([]byte, 200_000)
	for i := range text {
		text[i] = "aaaaaaaabbbbbbbb \n"[random.IntN(18)]
	}
	for _, expression := range []string{`^$`, `^\w{40}$`, `a[ab]{13} \b[^a]{4}$`, `\s{4}`} {
		p, _ := Compile(expression, Options{})
		p.prefilter = nil
		matcher, reference, offset := p.Matcher(t.Context()), regexp.MustCompile(expression), 0
		start, end, ok := matcher.NextLine(text, 0)
		for line := range strings.Lines(string(text)) {
			found := ok && start == offset
			if found != reference.MatchString(strings.TrimSuffix(line, "\n")) {
				t.Fatalf("%s is wrong about the line %q", expression, line)
			}
			offset += len(line)
			if found {
				start, end, ok = matcher.NextLine(text, end)
			}
		}
	}
}

func TestMoreStatesThanFit(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	var text []byte
	for range 1000 {
		text = fmt.Appendf(text, "%b", random.Uint64())
	}
	p, _ := Compile(`1[01]{14}x`, Options{})
	text = append(text, "100000000000000x"...)
	if _, _, ok := p.Matcher(t.Context()).NextLine(text, 0); !ok {
		t.Error("the match was lost")
	}
}

func FuzzCompile(f *testing.F) {
	f.Add(`(?ix) [a-z&&[^\pL]]+ \b{start} (a|b){2,3}`, "ab")
	f.Fuzz(func(t *testing.T, expression, text string) {
		p, err := Compile(expression, Options{})
		if err != nil {
			return
		}
		_, _, filtered := p.Matcher(t.Context()).NextLine([]byte(text), 0)
		p.prefilter = nil
		if _, _, plain := p.Matcher(t.Context()).NextLine([]byte(text), 0); plain != filtered {
			t.Errorf("%q in %q: %v with the prefilter, %v without", expression, text, filtered, plain)
		}
	})
}

func TestAMatcherGivesUpWithItsContext(t *testing.T) {
	p, err := Compile(`a[ab]{20}\W`, Options{})
	if err != nil {
		t.Fatal(err)
	}
	var text []byte
	for i := range 10_000 {
		text = append(text, strings.NewReplacer("0", "a", "1", "b").Replace(strconv.FormatInt(int64(i), 2))...)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	m := p.Matcher(ctx)
	m.NextLine(text, 0)
	if m.forward.resets > 1 || len(m.forward.states) > 10 {
		t.Errorf("it went on to build %d states, after %d resets", len(m.forward.states), m.forward.resets)
	}
}
