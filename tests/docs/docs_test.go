// Package docs checks that the manual agrees with the checkout.
package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const root = "../.."

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(text)
}

func pages(t *testing.T) []string {
	t.Helper()
	found, err := filepath.Glob(filepath.Join(root, "docs", "*.md"))
	require.NoError(t, err)
	require.NotEmpty(t, found)
	return found
}

func TestReadmesGoIsPartOfACompiledExample(t *testing.T) {
	example := strings.ReplaceAll(read(t, root, "client", "example_test.go"), "\n\t", "\n")
	blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(read(t, root, "README.md"), -1)
	require.NotEmpty(t, blocks)
	for _, block := range blocks {
		assert.Contains(t, example, block[1])
	}
}

func TestReadmeListsEveryPage(t *testing.T) {
	_, table, _ := strings.Cut(read(t, root, "README.md"), "\n## Pages\n")
	for _, page := range pages(t) {
		assert.Contains(t, table, "(docs/"+filepath.Base(page)+")")
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	link := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	anchors := map[string][]string{}
	for _, page := range append(pages(t), filepath.Join(root, "README.md"), filepath.Join(root, "CONTRIBUTING.md")) {
		for _, match := range link.FindAllStringSubmatch(read(t, page), -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if _, err := os.Stat(target); assert.NoError(t, err, page) && match[2] != "" {
				if anchors[target] == nil {
					anchors[target] = anchorsIn(read(t, target))
				}
				assert.Contains(t, anchors[target], match[2], "%s links to %s", page, match[0])
			}
		}
	}
}

var (
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\w -]`)
)

// anchorsIn names headings as GitHub does.
func anchorsIn(page string) (anchors []string) {
	for _, match := range heading.FindAllStringSubmatch(page, -1) {
		anchors = append(anchors, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return anchors
}
