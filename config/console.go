package config

// Approver is a set of ask rules whose calls only another person, in a group, can allow.
type Approver struct {
	Rules []string `json:"rules"`
	Group string   `json:"group"`
	// Webhook, if set, is told of each call that begins to wait.
	Webhook string `json:"webhook"`
}

// Ask returns the entry's rules as ask rules.
func (a Approver) Ask() (rules []Rule) {
	for _, text := range a.Rules {
		rules = append(rules, Rule{Text: text, Source: "approvers: " + a.Group})
	}
	return rules
}
