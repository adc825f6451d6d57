project('project', 'c')
cc = meson.get_compiler('c')
found = {
  'pipe': cc.has_function('pipe'),
  'kqueue': cc.has_function('kqueue'),
  'fork': cc.has_function('fork', prefix: '#include <unistd.h>'),
  'epoll': cc.has_function('epoll_create', prefix: '#include <sys/epoll.h>'),
  'zlib': cc.find_library('z', required: false).found(),
  'long': cc.sizeof('long'),
  'avx': cc.has_argument('-mavx2'),
  'shadow': cc.has_argument('-Wshadow'),
  'runs': cc.run('int main(void) { return 0; }').returncode() == 0,
}
answers = []
foreach name, value : found
  answers += '@0@=@1@'.format(name, value).replace('true', '1').replace('false', '')
endforeach
configure_file(output: 'answers', command: ['echo', answers], capture: true)

counter = static_library('counter', 'counter/util.c', 'counter/add.S', 'counter/unused.c')
words = shared_library('words', 'words/util.c', install: true)
needs = [dependency('threads'), cc.find_library('m')]
test('plain', executable('program', 'main.c', link_with: [counter, words], dependencies: needs,
                         install: true))
