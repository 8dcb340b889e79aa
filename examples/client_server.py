"""Clients that time out and send once more, and a server that crashes, joined by bounded queues.

everypath check examples/client_server.py --set n=2 --set q=2 --set r=2
"""

from everypath import Event, Machine, Next, Spec, State


class Request(Event):
    client: str
    bit: int


class Response(Event):
    client: str
    bit: int


# A client numbers its calls 0, 1, 0, ... to tell an answer from a late one to the call before.


class Client(State):
    name: str
    bit: int


class Ready(Client): ...


class Waiting(Client): ...


class Asked(Waiting): ...


class AskedAgain(Waiting): ...


client = Machine("client", initial=Ready, idle=Ready)
client.ignore(Client, Response, because="it answers an earlier call")


@client.may
def call(state: Ready) -> Next[Asked, Request]:
    return Asked(state.name, state.bit), Request(state.name, state.bit)


@client.after(1.0)
def resend(state: Asked) -> Next[AskedAgain, Request]:
    return AskedAgain(state.name, state.bit), Request(state.name, state.bit)


@client.after(1.0)
def give_up(state: AskedAgain) -> Ready:
    return Ready(state.name, 1 - state.bit)


@client.on(when=lambda state, event: event.bit == state.bit)
def finish(state: Waiting, event: Response) -> Ready:
    return Ready(state.name, 1 - state.bit)


# The server remembers each client's last request, until it crashes.


class Up(State):
    last: frozenset[Request] = frozenset()


class Down(State): ...


server = Machine("server", initial=Up, idle=Up)
server.ignore(Down, Request, because="a server that is down loses it")


@server.on
def serve(state: Up, event: Request) -> Next[Up, Response]:
    others = frozenset(request for request in state.last if request.client != event.client)
    return Up(others | {event}), Response(event.client, event.bit)


@server.may
def crash(state: Up) -> Down:
    return Down()


@server.may
def restart(state: Down) -> Up:
    return Up()


def client_server(n: int = 2, q: int = 2, r: int = 2) -> Spec:
    """`n` clients; the server's queue holds `q` requests, and each client's holds `r` responses."""
    spec = Spec("client and server")
    host = spec.add(server)
    spec.channel(host, capacity=q, full="block")
    for name in (f"c{number}" for number in range(n)):
        caller = spec.add(client, Ready(name, 0), where={"client": name})
        spec.channel(caller, capacity=r, full="block")

    @spec.always(host)
    def one_request_is_kept_for_each_client(state: State) -> bool:
        return not isinstance(state, Up) or len({request.client for request in state.last}) == len(state.last)

    return spec
