// Goroutines ask a server of their own over TCP, with a garbage collection in between.
package main

import (
	"fmt"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
)

func main() {
	listener, err := net.Listen("tcp", "localhost:0")
	if err != nil {
		panic(err)
	}
	go func() {
		for {
			client, _ := listener.Accept()
			go func() {
				var n int64
				fmt.Fscan(client, &n)
				fmt.Fprintln(client, n*n)
				client.Close()
			}()
		}
	}()
	var total int64
	var workers sync.WaitGroup
	for n := 1; n <= 8; n++ {
		workers.Add(1)
		go func(n int) {
			defer workers.Done()
			server, err := net.Dial("tcp", listener.Addr().String())
			if err != nil {
				panic(err)
			}
			var square int64
			fmt.Fprintln(server, n)
			runtime.GC()
			fmt.Fscan(server, &square)
			atomic.AddInt64(&total, square)
		}(n)
	}
	workers.Wait()
	fmt.Println("sum of squares", total)
}
