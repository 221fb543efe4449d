// Package ask provides AskUserQuestion, which puts a model's questions to the person as a form.
package ask

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/tool"
)

const (
	maxInput = 32 << 10
	// askInReply is an ordinary result, not an error, since the model can still ask in its reply.
	askInReply = "No answer came: this client showed no form, or the user left it unanswered. Ask in your own reply, listing the options, and wait for the user."
)

type input struct {
	Questions []question `json:"questions" min:"1" max:"4"`
}

type question struct {
	Question    string   `json:"question"`
	Header      string   `json:"header" desc:"A label of up to 12 characters"`
	MultiSelect bool     `json:"multiSelect,omitempty"`
	Options     []option `json:"options" min:"2" max:"4"`
}

type option struct {
	Label       string `json:"label"`
	Description string `json:"description"`
	Preview     string `json:"preview,omitempty"`
}

type response struct {
	input
	Answers map[string]string `json:"answers"`
}

// Tool returns AskUserQuestion. mayPrompt reports whether a conversation's settings let the person be asked anything.
func Tool(mayPrompt func(*tool.Conversation) bool) *tool.Tool {
	spec := tool.Spec{
		Name: "AskUserQuestion", LeadOnly: true, Family: "session", ReadOnly: true,
		Description: "Ask the user up to four multiple-choice questions, when the answer changes what you do and you cannot find it yourself. " +
			"They can always write their own answer, so add no Other option. Not for passwords or for approving a plan.",
	}
	return tool.New(spec, func(_ context.Context, call *tool.Call, in input) (*tool.Plan, error) {
		if len(call.Input) > maxInput {
			return nil, fmt.Errorf("the questions are over %d bytes; shorten them", maxInput)
		}
		form, err := in.form()
		if err != nil {
			return nil, err
		}
		return &tool.Plan{Run: func(ctx context.Context) (*tool.Result, error) {
			if !mayPrompt(call.Conversation) {
				return nil, errors.New("these settings forbid asking the user anything; decide for yourself, and say what you assumed")
			}
			if call.Asker == nil {
				return tool.Text(askInReply), nil
			}
			answer, err := call.Asker.Ask(ctx, form)
			switch {
			case errors.Is(err, tool.ErrNoAnswer):
				return tool.Text(askInReply), nil
			case err != nil:
				return nil, err
			case answer.Note != "":
				return tool.Text("The user declined the form, and said: " + answer.Note), nil
			case answer.Declined:
				return tool.Text("The form was declined, by the user or by a client that cannot show it. If you still need the answer, ask in your own reply."), nil
			}
			return in.report(answer), nil
		}}, nil
	})
}

// fieldNames are those of a question's choice and of the person's own words.
func fieldNames(i int) (choice, own string) {
	choice = "q" + strconv.Itoa(i+1)
	return choice, choice + "_other"
}

func (in input) form() (form tool.Question, err error) {
	var sections []string
	for i, q := range in.Questions {
		isRepeat := slices.ContainsFunc(in.Questions[:i], func(earlier question) bool { return earlier.Question == q.Question })
		if strings.TrimSpace(q.Question) == "" || isRepeat {
			return form, fmt.Errorf("questions[%d].question is empty or repeats an earlier one", i)
		}
		title, lines := termtext.Line(q.Header, 40), []string{q.Question}
		var labels []string
		for _, o := range q.Options {
			label := termtext.Line(strings.TrimSpace(o.Label), 200)
			if label == "" || slices.Contains(labels, label) {
				return form, fmt.Errorf("the options of questions[%d] need labels that are not empty and all differ", i)
			}
			labels = append(labels, label)
			line := "- " + label
			if o.Description != "" {
				line += ": " + o.Description
			}
			lines = append(lines, line)
			if o.Preview != "" {
				lines = append(lines, "    "+strings.ReplaceAll(o.Preview, "\n", "\n    "))
			}
		}
		choice, own := fieldNames(i)
		form.Fields = append(form.Fields,
			tool.Field{Name: choice, Title: title, Choices: labels, Multiple: q.MultiSelect, Other: own},
			tool.Field{Name: own, Title: title + ", in your own words"})
		sections = append(sections, title+": "+strings.Join(lines, "\n"))
	}
	form.Message = termtext.Safe("The model asks:\n\n" + strings.Join(sections, "\n\n"))
	return form, nil
}

func (in input) report(answer tool.Answer) *tool.Result {
	answers, lines := map[string]string{}, []string{"The user answered:"}
	for i, q := range in.Questions {
		choice, own := fieldNames(i)
		text := strings.Join(slices.Concat(answer.Values[choice], answer.Values[own]), ", ")
		if text == "" {
			text = "(no answer)"
		} else {
			answers[q.Question] = text
		}
		lines = append(lines, q.Question+"\n  "+text)
	}
	if len(answers) == 0 {
		return tool.Text(askInReply)
	}
	result := tool.Text(strings.Join(lines, "\n"))
	result.Response = tool.Respond(func() response { return response{in, answers} })
	return result
}
