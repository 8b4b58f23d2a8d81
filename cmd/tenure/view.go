package main

import (
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/spf13/cobra"
)

// view is a record as it is shown. Its JSON form is a contract with scripts, and its table is for people.
type view interface {
	header() []string
	rows() [][]string
}

func show[Record any, View view](asJSON bool, makeView func(Record) View, records ...Record) error {
	table := [][]string{(*new(View)).header()}
	for _, record := range records {
		if !asJSON {
			table = append(table, makeView(record).rows()...)
		} else if err := printJSON(makeView(record)); err != nil {
			return err
		}
	}
	if asJSON {
		return nil
	}
	return printTable(table...)
}

// confirm reports a change to count records.
func confirm(asJSON bool, verb string, count int, sentence string) error {
	if asJSON {
		return printJSON(map[string]int{verb: count})
	}
	_, err := fmt.Println(sentence)
	return err
}

// collect sorts a listing by name, and drops the repeats that a scan can give.
func collect[Record any](listing iter.Seq2[Record, error], name func(Record) string) (records []Record, err error) {
	byName := map[string]Record{}
	for record, err := range listing {
		if err != nil {
			return nil, err
		}
		byName[name(record)] = record
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		records = append(records, byName[name])
	}
	return records, nil
}

// prefix is the optional argument of a listing.
func prefix(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return args[0]
}

// excerpt is a cell for bytes of any length.
func excerpt(data []byte) string {
	const most = 120
	if len(data) > most {
		return fmt.Sprintf("%q... (%d bytes)", data[:most], len(data))
	}
	return cell(string(data))
}

// nonNil makes absent bytes an empty string in JSON, and not null.
func nonNil(data []byte) []byte { return append([]byte{}, data...) }

func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short}
	cmd.AddCommand(commands...)
	return cmd
}
