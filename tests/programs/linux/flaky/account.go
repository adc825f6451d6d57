// Two goroutines may both withdraw the last coin, since the test and the withdrawal are apart.
package main

import (
	"sync"
	"sync/atomic"
)

var balance atomic.Int64

func withdraw(done *sync.WaitGroup) {
	if balance.Load() > 0 {
		balance.Add(-1)
	}
	done.Done()
}

func main() {
	var done sync.WaitGroup
	balance.Store(1)
	done.Add(2)
	go withdraw(&done)
	go withdraw(&done)
	done.Wait()
	if balance.Load() < 0 {
		panic("overdrawn")
	}
}
