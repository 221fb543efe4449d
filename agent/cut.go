package agent

import (
	"fmt"
	"math/bits"
	"strings"

	"github.com/toolgate/toolgate/agent/model"
)

// promptSizes is what is known of the last prompt, to tell when a server cuts the next.
type promptSizes struct {
	// words is how many were sent, and tokens how many the server counted.
	words, tokens int64
	// warned is set once the person has been told of a count that is too low.
	warned bool
}

// checkUncut fails if Ollama dropped part of the prompt to fit its context, so that the model answered without
// its task or its rules. Any other server may just count badly, and so the person is only told.
func (a *Agent) checkUncut(request model.Request, reply *model.Reply) error {
	last := a.prompts
	words, tokens := countWords(request), reply.Usage.Prompt()
	a.prompts.words, a.prompts.tokens = words, tokens
	// A word is one token at least. And within a turn a prompt only grows; between turns, reasoning may be left out.
	isWithinTurn := model.JoinText(request.Messages[len(request.Messages)-1].Content) == ""
	failedToGrow := isWithinTurn && words > last.words && tokens < last.tokens
	isHalved := isHalfAContext(tokens) && int64(estimateRequest(request))*bytesPerToken > tokens*mostBytesPerToken
	isCutByOllama := reply.FromOllama && (failedToGrow || isHalved)
	isCut := tokens > 0 && (tokens < words || isCutByOllama)
	if !isCut {
		return nil
	}
	info := a.Model.Info()
	if reply.FromOllama {
		return fmt.Errorf("the server cut the prompt to %d tokens to fit its context, so the reply of %s was not used.\n%s", tokens, info, contextAdvice(info))
	}
	if !last.warned {
		a.prompts.warned = true
		a.notice(fmt.Sprintf("%s counted only %d tokens in a prompt of %d words, so it may have cut it.\n%s", info, tokens, words, contextAdvice(info)))
	}
	return nil
}

// isHalfAContext reports whether a count is what Ollama leaves of a prompt that does not fit:
// half the context, which is a power of two by default, and a few tokens from the start.
func isHalfAContext(tokens int64) bool {
	const mostKept = 16
	half := int64(1) << bits.Len64(uint64(tokens)) >> 1
	return tokens-half <= mostKept
}

func contextAdvice(info model.Info) string {
	return fmt.Sprintf(`Give a server of your own a larger context, as with OLLAMA_CONTEXT_LENGTH=64000 ollama serve, `+
		`and set the same here: {"models": {%q: {"contextTokens": 64000}}}`, info)
}

// countWords counts the words that any server shows its model. Schemas and reasoning are left out, since templates rewrite them.
func countWords(request model.Request) (words int64) {
	count := func(text string) {
		for range strings.FieldsSeq(text) {
			words++
		}
	}
	count(request.System)
	for _, t := range request.Tools {
		count(t.Description)
	}
	for _, message := range request.Messages {
		for _, block := range message.Content {
			count(block.Text)
			count(model.JoinText(block.Content))
		}
	}
	return words
}
