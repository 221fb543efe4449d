package clients

import (
	"encoding/json"
	"slices"
	"strconv"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/rawjson"
)

// objectList edits a list of objects as if it held strings, each an object's JSON with its keys in order.
type objectList struct{ *config.Editor }

func sortedJSON(value json.RawMessage) string {
	var decoded any
	_ = json.Unmarshal(value, &decoded) // it has been parsed before
	return string(rawjson.Encode(decoded))
}

func (l objectList) items(key []string) (items []string) {
	for element := range rawjson.Elements(l.Editor.Get(key...)) {
		items = append(items, sortedJSON(element))
	}
	return items
}

func (l objectList) Get(key ...string) json.RawMessage { return rawjson.Encode(l.items(key)) }

func (l objectList) Append(key []string, items ...string) error {
	for _, item := range items {
		if err := l.AppendValue(key, []byte(item)); err != nil {
			return err
		}
	}
	return nil
}

func (l objectList) Drop(key []string, items ...string) error {
	for _, item := range items {
		at := slices.Index(l.items(key), item)
		if at < 0 {
			continue
		}
		if err := l.Remove(append(slices.Clip(key), strconv.Itoa(at))...); err != nil {
			return err
		}
	}
	return nil
}
