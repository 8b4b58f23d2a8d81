package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

const schema = `
CREATE TABLE IF NOT EXISTS stock (
	item     TEXT PRIMARY KEY,
	quantity INTEGER NOT NULL DEFAULT 0,
	fence    INTEGER NOT NULL DEFAULT 0
);
CREATE TRIGGER IF NOT EXISTS refuse_stale_fence BEFORE UPDATE ON stock WHEN NEW.fence < OLD.fence
BEGIN
	SELECT RAISE(ABORT, 'stale fence');
END;
INSERT OR IGNORE INTO stock (item) VALUES (?);`

var errStaleFence = errors.New("the table has seen a higher fence")

// stock is one item's row, which remembers the highest fence that it has seen.
type stock struct {
	db   *sql.DB
	item string
}

func openStock(file, item string) (*stock, error) {
	db, err := sql.Open("sqlite", "file:"+url.PathEscape(file)+"?_pragma=busy_timeout(30000)")
	if err != nil {
		return nil, err
	}
	if _, err := db.Exec(schema, item); err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", file, err), db.Close())
	}
	return &stock{db, item}, nil
}

// read records the fence too. Otherwise an earlier holder's late write could land between this read and its write,
// and be overwritten.
func (s *stock) read(ctx context.Context, fence int64) (quantity int, err error) {
	row := s.db.QueryRowContext(ctx, `UPDATE stock SET fence = ? WHERE item = ? RETURNING quantity`, fence, s.item)
	err = row.Scan(&quantity)
	return quantity, verdict(err)
}

func (s *stock) write(ctx context.Context, fence int64, quantity int) error {
	_, err := s.db.ExecContext(ctx, `UPDATE stock SET fence = ?, quantity = ? WHERE item = ?`, fence, quantity, s.item)
	return verdict(err)
}

func verdict(err error) error {
	if e, ok := errors.AsType[*sqlite.Error](err); ok && e.Code() == sqlite3.SQLITE_CONSTRAINT_TRIGGER {
		return errStaleFence
	}
	return err
}
