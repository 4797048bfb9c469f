package index

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"go.etcd.io/bbolt"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, folder string) *Index {
	t.Helper()
	x, err := Open(folder, "")
	check(t, err)
	x.db.NoSync = true
	t.Cleanup(func() { _ = x.Close() })
	return x
}

func newPart(x *Index) *Part {
	p := x.NewPart([]byte("{}"))
	p.Use("user")
	return p
}

func find(p *Part, hash Hash) (map[string]string, error) {
	found := map[string]string{}
	err := p.Find(hash, func(e Entry) error {
		if _, isRepeat := found[string(e.Key)]; isRepeat {
			return fmt.Errorf("%q came twice", e.Key)
		}
		found[string(e.Key)] = string(e.Value)
		return nil
	})
	return found, err
}

// kept is an entry of the model.
type kept struct {
	value   string
	removal uint64
}

func undoRemovals(model map[Hash]map[string]kept, after uint64) {
	for _, keys := range model {
		for key, k := range keys {
			if k.removal > after {
				keys[key] = kept{value: k.value}
			}
		}
	}
}

func TestAPartAgreesWithAMap(t *testing.T) {
	const hashes = 40
	hashOf := func(n int) Hash { return Hash(n) * (1<<(8*HashBytes) - 1) / (hashes - 1) }
	random, folder := rand.New(rand.NewPCG(1, 2)), t.TempDir()
	x := open(t, folder)
	p, model, final := newPart(x), map[Hash]map[string]kept{}, uint64(0)
	for n := range hashes {
		model[hashOf(n)] = map[string]kept{}
	}
	for round := range 400 {
		for range random.IntN(1 << random.IntN(12)) {
			hash, key := hashOf(random.IntN(1+random.IntN(hashes))), strconv.Itoa(random.IntN(500))
			k := kept{value: strings.Repeat("v", random.IntN(4))}
			if random.IntN(3) == 0 {
				k.removal = x.Serial() + 1
			}
			check(t, p.add(hash, []byte(key), []byte(k.value), k.removal != 0))
			model[hash][key] = k
		}
		check(t, x.Commit())
		switch random.IntN(20) {
		case 0:
			after := final + random.Uint64N(x.Serial()-final+1)
			if !p.Undo(after) {
				t.Fatalf("removals after %d were dropped, although only those up to %d might be", after, final)
			}
			undoRemovals(model, after)
			check(t, x.Commit())
		case 1:
			final += random.Uint64N(x.Serial() - final + 1)
			check(t, p.Compact(t.Context(), final))
		case 2:
			check(t, x.Close())
			x = open(t, folder)
			p = x.Part(p.ID())
		}
		hash, want := hashOf(random.IntN(hashes)), map[string]string{}
		for key, k := range model[hash] {
			if k.removal == 0 {
				want[key] = k.value
			}
		}
		if got, err := find(p, hash); err != nil || !maps.Equal(got, want) {
			t.Fatalf("round %d: found %d entries, want %d (%v)", round, len(got), len(want), err)
		}
	}
	if len(p.header.Runs) > 30 || p.header.Pruned == 0 || p.Undo(p.header.Pruned-1) {
		t.Errorf("the runs were not merged and pruned, or that went unnoticed: %+v", p.header)
	}
}

func TestFindGivesMoreThanAPage(t *testing.T) {
	x := open(t, t.TempDir())
	p := newPart(x)
	for n := range 2*pageEntries + 1 {
		check(t, p.Put(7, []byte(strconv.Itoa(n)), nil))
	}
	check(t, x.Commit())
	if found, err := find(p, 7); len(found) != 2*pageEntries+1 || err != nil {
		t.Errorf("found %d entries (%v)", len(found), err)
	}
}

func TestAPartGoesWithItsLastUser(t *testing.T) {
	folder := t.TempDir()
	x := open(t, folder)
	p := newPart(x)
	p.Use("other")
	check(t, p.Put(1, []byte("k"), nil))
	for _, user := range []string{"user", "other"} {
		check(t, x.Commit())
		if x.Part(p.ID()) == nil {
			t.Fatalf("the part is gone while %s has it", user)
		}
		p.Release(user)
	}
	check(t, x.Commit())
	check(t, x.Close())
	if open(t, folder).Part(p.ID()) != nil {
		t.Error("the part is still there")
	}
}

// A damaged file either gives the right entries, or an error after which the next run starts afresh.
func TestDamageNeverLosesAnEntryUnnoticed(t *testing.T) {
	const hashes, keys = 300, 20
	folder := t.TempDir()
	x := open(t, folder)
	p, id := newPart(x), x.ID()
	for n := range hashes * keys {
		check(t, p.Put(Hash(n%hashes)<<30, []byte(strconv.Itoa(n)), nil))
	}
	check(t, x.Commit())
	check(t, x.Close())
	whole, err := os.ReadFile(filepath.Join(folder, FileName))
	check(t, err)
	whole = whole[:(len(strings.TrimRight(string(whole), "\x00"))/os.Getpagesize()+1)*os.Getpagesize()]

	random, noticed := rand.New(rand.NewPCG(3, 4)), 0
	for round := range 150 {
		damaged, page := []byte(string(whole)), random.IntN(len(whole)/os.Getpagesize())*os.Getpagesize()
		switch round % 4 {
		case 0:
			damaged = damaged[:page+100]
		case 1:
			clear(damaged[page : page+os.Getpagesize()])
		case 2:
			damaged[page+random.IntN(80)] ^= 1 << random.IntN(8)
		default:
			damaged[random.IntN(len(damaged))] ^= 1 << random.IntN(8)
		}
		folder := t.TempDir()
		check(t, os.WriteFile(filepath.Join(folder, FileName), damaged, 0o600))
		x := open(t, folder)
		if p = x.Part(1); x.ID() != id || p == nil {
			noticed++
			continue
		}
		for n := range hashes {
			found, err := find(p, Hash(n)<<30)
			if err != nil {
				check(t, x.Close())
				if noticed++; !strings.Contains(err.Error(), "run again") || open(t, folder).ID() == id {
					t.Fatalf("round %d: the damaged index stays after: %v", round, err)
				}
				break
			}
			if len(found) != keys {
				t.Fatalf("round %d: found %d entries, want %d", round, len(found), keys)
			}
		}
	}
	if noticed < 75 {
		t.Errorf("only %d kinds of damage had any effect", noticed)
	}
}

func TestALaterFormatIsRefusedAndKept(t *testing.T) {
	folder := t.TempDir()
	x := open(t, folder)
	check(t, x.db.Update(func(tx *bbolt.Tx) error { return writeRecord(tx, rootKey, &root{Format: format + 1}) }))
	check(t, x.Close())
	for range 2 {
		if _, err := Open(folder, ""); err == nil || !strings.Contains(err.Error(), "a later release") {
			t.Fatalf("got %v", err)
		}
	}
}
