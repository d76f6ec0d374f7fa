"""A world on the airline database of Sierra's tau-bench, with tools of our own that follow its rules of booking."""

import json
from pathlib import Path

from pytest_sealed_eval import tool, tool_table

LOOKUPS = ["calculate", "get_reservation_details", "get_user_details", "list_all_airports", "search_direct_flight"]
LOOKUPS += ["search_onestop_flight", "think", "transfer_to_human_agents"]
BAG, INSURANCE = 50, 30


def require(condition, reason):
    if not condition:
        raise ValueError(reason)


class Airline:
    # A recorded agent does not read results.
    lookups = tool_table(dict.fromkeys(LOOKUPS, lambda **arguments: None), read_only=LOOKUPS)

    def __init__(self, fixture, folder):
        self.data = json.loads(Path(folder, "database.json").read_bytes())
        self.bookings, self.users = self.data["reservations"], self.data["users"]

    def state(self):
        return self.data

    @tool
    def book_reservation(self, flights, payment_methods, **booking):
        user, people = self.users[booking["user_id"]], len(booking["passengers"])
        legs = [self.priced(leg, booking["cabin"], people) for leg in flights]
        each = sum(leg["price"] for leg in legs) + INSURANCE * (booking["insurance"] == "yes")
        due = people * each + BAG * booking["nonfree_baggages"]
        require(sum(part["amount"] for part in payment_methods) == due, f"{due} is due")
        wallet = user["payment_methods"]
        parts = [(wallet[part["payment_id"]], part["amount"]) for part in payment_methods]
        require(all(means.get("amount", amount) >= amount for means, amount in parts), "too little is left")
        for means, amount in parts:
            if means["source"] == "certificate":
                del wallet[means["id"]]
            elif "amount" in means:
                means["amount"] -= amount
        code = min({"HATHAT", "HATHAU"} - self.bookings.keys(), default="HATHAV")
        self.bookings[code] = booking | {"reservation_id": code, "flights": legs, "payment_history": payment_methods}
        user["reservations"].append(code)

    @tool
    def cancel_reservation(self, reservation_id):
        booking = self.bookings[reservation_id]
        booking["payment_history"] += [paid | {"amount": -paid["amount"]} for paid in booking["payment_history"]]
        booking["status"] = "cancelled"

    @tool
    def send_certificate(self, user_id, amount):
        wallet = self.users[user_id]["payment_methods"]
        name = f"certificate_new_{len(wallet)}"
        wallet[name] = {"source": "certificate", "amount": amount, "id": name}

    @tool
    def update_reservation_baggages(self, reservation_id, total_baggages, nonfree_baggages, payment_id):
        booking = self.bookings[reservation_id]
        self.charge(booking, payment_id, BAG * max(nonfree_baggages - booking["nonfree_baggages"], 0))
        booking.update(total_baggages=total_baggages, nonfree_baggages=nonfree_baggages)

    @tool
    def update_reservation_flights(self, reservation_id, cabin, flights, payment_id):
        booking = self.bookings[reservation_id]
        people, earlier = len(booking["passengers"]), booking["flights"]
        held = {(leg["flight_number"], leg["date"], booking["cabin"]): leg for leg in earlier}
        legs = [
            held.get((leg["flight_number"], leg["date"], cabin)) or self.priced(leg, cabin, people) for leg in flights
        ]
        difference = sum(leg["price"] for leg in legs) - sum(leg["price"] for leg in earlier)
        self.charge(booking, payment_id, people * difference)
        booking["flights"] = [asked | leg for asked, leg in zip(flights, legs, strict=True)]

    @tool
    def update_reservation_passengers(self, reservation_id, passengers):
        booking = self.bookings[reservation_id]
        require(len(passengers) == len(booking["passengers"]), "the number of passengers is fixed")
        booking["passengers"] = passengers

    def priced(self, leg, cabin, people):
        route = self.data["flights"][leg["flight_number"]]
        day = route["dates"][leg["date"]]
        require(day["status"] == "available" and day["available_seats"][cabin] >= people, "no seats")
        return leg | {"price": day["prices"][cabin], "origin": route["origin"], "destination": route["destination"]}

    def charge(self, booking, payment_id, amount):
        means = self.users[booking["user_id"]]["payment_methods"][payment_id]
        require(means["source"] != "certificate" and means.get("amount", amount) >= amount, "it cannot pay for this")
        if "amount" in means:
            means["amount"] -= amount
        if amount:
            booking["payment_history"].append({"payment_id": payment_id, "amount": amount})
