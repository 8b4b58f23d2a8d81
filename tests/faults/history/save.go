package history

import (
	"bytes"
	"errors"
	"os"

	"github.com/anishathalye/porcupine"
)

// Save writes the key's calls to path.jsonl, and their visualisation, with the faults of that time, to path.html.
func (v Violation) Save(path string, faults []Fault) error {
	var lines bytes.Buffer
	for _, c := range v.Calls {
		if err := Write(&lines, c); err != nil {
			return err
		}
	}
	notes := []porcupine.Annotation{{
		Tag: "broken", Description: v.Promise.Name, Details: v.Cause.Error(),
		Start: int64(v.Calls[0].Start), End: int64(lastEnd(v.Calls)), BackgroundColor: "#fcc",
	}}
	for _, f := range v.during(faults) {
		notes = append(notes, porcupine.Annotation{Tag: "faults", Description: f.Name, Start: int64(f.Start), End: int64(f.End)})
	}
	_, info := porcupine.CheckOperationsVerbose(v.model.porcupine, v.model.operations(v.Calls), searchLimit)
	info.AddAnnotations(notes)
	return errors.Join(
		os.WriteFile(path+".jsonl", lines.Bytes(), 0o600),
		porcupine.VisualizePath(v.model.porcupine, info, path+".html"))
}
