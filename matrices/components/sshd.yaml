title: OpenSSH
summary: The ssh server and client that mpirun starts remote ranks with. Keys are made per run.
order: 31
package: apt openssh-server
