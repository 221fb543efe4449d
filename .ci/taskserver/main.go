// Command taskserver is a stdio MCP server with the tools that the conformance suite's scenarios for tasks call.
// The Go SDK's fixture has none.
package main

import (
	"bufio"
	"crypto/rand"
	"encoding/json"
	"maps"
	"os"
	"time"
)

const extension = "io.modelcontextprotocol/tasks"

type object = map[string]any

type params struct {
	Name      string
	TaskID    string
	Arguments struct {
		Name    string
		Seconds float64
	}
	InputResponses map[string]json.RawMessage
	Meta           struct {
		Capabilities struct{ Extensions object } `json:"io.modelcontextprotocol/clientCapabilities"`
	} `json:"_meta"`
}

// task has its outcome from the start, and shows it once it is due and its questions are answered.
type task struct {
	created, due time.Time
	questions    object
	outcome      object
}

type server struct{ tasks map[string]*task }

func main() {
	s := server{tasks: map[string]*task{}}
	out := json.NewEncoder(os.Stdout)
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var request struct {
			ID     json.RawMessage
			Method string
			Params params
		}
		if json.Unmarshal(lines.Bytes(), &request) != nil || request.ID == nil {
			continue
		}
		response := s.answer(request.Method, request.Params)
		response["jsonrpc"], response["id"] = "2.0", request.ID
		if out.Encode(response) != nil {
			return
		}
	}
}

func result(members object) object { return object{"result": members} }

func failure(code int, message string, data object) object {
	return object{"error": object{"code": code, "message": message, "data": data}}
}

func text(words string) object { return object{"content": []object{{"type": "text", "text": words}}} }

func question(field, kind string) object {
	schema := object{"type": "object", "properties": object{field: object{"type": kind}}}
	return object{"method": "elicitation/create", "params": object{"message": "Give " + field, "requestedSchema": schema}}
}

func (s server) answer(method string, p params) object {
	t := s.tasks[p.TaskID]
	switch {
	case method == "server/discover":
		return result(object{"supportedVersions": []string{"2026-07-28"}, "capabilities": object{"tools": object{}, "extensions": object{extension: object{}}}})
	case method == "tools/list":
		var tools []object
		for _, name := range []string{"greet", "slow_compute", "failing_job", "protocol_error_job", "confirm_delete", "multi_input", "test_tool_with_task"} {
			tools = append(tools, object{"name": name, "description": "For the scenarios of tasks.", "inputSchema": object{"type": "object"}})
		}
		return result(object{"tools": tools})
	case method == "tools/call":
		return s.call(p)
	case t == nil:
		return failure(-32602, "no such task", nil)
	case method == "tasks/update":
		maps.DeleteFunc(t.questions, func(key string, _ any) bool { return p.InputResponses[key] != nil })
	case method == "tasks/cancel":
		delete(s.tasks, p.TaskID)
	default:
		return result(t.state(p.TaskID))
	}
	return result(object{})
}

func (s server) call(p params) object {
	takesTasks := p.Meta.Capabilities.Extensions[extension] != nil
	now := time.Now()
	t := &task{created: now, due: now, outcome: object{"status": "completed", "result": text("done")}}
	switch {
	case p.Name == "greet":
		return result(text("Hello, " + p.Arguments.Name + "!"))
	case p.Name == "slow_compute" && !takesTasks:
		return result(text("done"))
	case !takesTasks:
		return failure(-32021, "this tool needs tasks", object{"requiredCapabilities": object{"extensions": object{extension: object{}}}})
	case p.Name == "slow_compute":
		t.due = now.Add(time.Duration(p.Arguments.Seconds * float64(time.Second)))
	case p.Name == "failing_job":
		failed := text("it failed")
		failed["isError"] = true
		t.outcome["result"] = failed
	case p.Name == "protocol_error_job":
		t.outcome = failure(-32603, "it broke", nil)
		t.outcome["status"] = "failed"
	case p.Name == "confirm_delete":
		t.questions = object{"confirm": question("confirm", "boolean")}
	case p.Name == "multi_input":
		t.questions = object{"name": question("name", "string"), "confirm": question("confirm", "boolean")}
	case p.InputResponses == nil:
		return result(object{"resultType": "input_required", "inputRequests": object{"user_name": question("name", "string")}})
	default:
		t.outcome["result"] = text("Hello, " + string(p.InputResponses["user_name"]))
	}
	id := rand.Text()
	s.tasks[id] = t
	created := t.header(id)
	created["resultType"] = "task"
	return result(created)
}

func (t *task) header(id string) object {
	return object{"taskId": id, "status": "working", "createdAt": t.created, "lastUpdatedAt": t.created, "ttlMs": nil, "pollIntervalMs": 100}
}

func (t *task) state(id string) object {
	state := t.header(id)
	switch {
	case len(t.questions) > 0:
		state["status"], state["inputRequests"] = "input_required", t.questions
	case !time.Now().Before(t.due):
		maps.Copy(state, t.outcome)
	}
	return state
}
